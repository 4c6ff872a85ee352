// Conversions of a Scalar.
#include <tilery/scalar.hpp>

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "runtime/message.hpp"

namespace tilery {

void detail::refuse_integer(std::uint64_t value) {
  throw_error(Error::Kind::value, "an integer must fit in int64, but got ", value);
}

std::int64_t Scalar::integer() const {
  if (kind_ != Kind::real) return bits_;
  const double value = real();
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  if (value <= -0x1p63) return std::numeric_limits<std::int64_t>::min();
  return static_cast<std::int64_t>(value);
}

std::string to_string(Scalar scalar) {
  if (scalar.kind() == Scalar::Kind::boolean) return scalar.integer() != 0 ? "True" : "False";
  if (scalar.kind() == Scalar::Kind::integer) return std::to_string(scalar.integer());
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), scalar.real()).ptr};
}

}  // namespace tilery
