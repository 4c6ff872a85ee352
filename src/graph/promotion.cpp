// The result dtype of a mix of operands.
#include "graph/promotion.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <utility>

#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

template <class T>
FiniteRange range_of() {
  return {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
}

}  // namespace

FiniteRange finite_range(DType dtype) {
  const auto symmetric = [](double highest) { return FiniteRange{-highest, highest}; };
  switch (dtype) {
    case DType::boolean:
      return {0, 1};
    case DType::uint8:
      return range_of<std::uint8_t>();
    case DType::int8:
      return range_of<std::int8_t>();
    case DType::int16:
      return range_of<std::int16_t>();
    case DType::int32:
      return range_of<std::int32_t>();
    case DType::int64:
      return range_of<std::int64_t>();
    case DType::uint16:
      return range_of<std::uint16_t>();
    case DType::uint32:
      return range_of<std::uint32_t>();
    case DType::uint64:
      // A Scalar holds no greater integer.
      return {0, std::numeric_limits<std::int64_t>::max()};
    case DType::float16:
      return symmetric(65504);
    case DType::bfloat16:
      return symmetric(0x1.fep127);
    case DType::float32:
      return range_of<float>();
    case DType::float8_e4m3fn:
      return symmetric(448);
    case DType::float8_e5m2:
      return symmetric(57344);
    default:
      return range_of<double>();
  }
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (is_float8(a) || is_float8(b)) {
    const DType other = is_float8(a) ? b : a;
    if (is_real(other) && !is_float8(other)) return other;
    throw_error(Error::Kind::type, "a float8 mixes only with itself, a scalar or a wider float, ",
                "got ", a, " and ", b);
  }
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_unsigned(a) != is_unsigned(b)) {
    const auto [positive, other] = is_unsigned(a) ? std::pair(a, b) : std::pair(b, a);
    if (size_of(other) > size_of(positive)) return other;
    if (positive == DType::uint8) return DType::int16;
    if (positive != DType::uint64) return positive == DType::uint16 ? DType::int32 : DType::int64;
    throw_error(Error::Kind::type, "no integer dtype holds both ", a, " and ", b,
                "; convert one with astype");
  }
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  // Neither float16 nor bfloat16 holds the other.
  return DType::float32;
}

DType promote(std::span<const Promotable> operands) {
  using Strength = Promotable::Strength;
  const bool float8 =
      std::ranges::any_of(operands, [](Promotable operand) { return is_float8(operand.dtype); });
  std::array<std::optional<DType>, 3> by_strength;
  for (auto [dtype, strength] : operands) {
    if (strength == Strength::number && is_real(dtype)) dtype = DType::float32;
    // The rule for float8 makes no exception for rank 0.
    if (float8 && strength == Strength::zero_dimensional) strength = Strength::array;
    std::optional<DType>& common = by_strength[static_cast<std::size_t>(strength)];
    common = promote(common.value_or(dtype), dtype);
  }
  DType result = DType::boolean;
  for (const std::optional<DType>& common : by_strength) {
    if (common && kind_of(*common) >= kind_of(result)) result = *common;
  }
  return result;
}

}  // namespace tilery::detail::graph
