// Scalar: a number given to an operator. It is weak, as a Python number is: only its kind takes
// part in promotion.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>

namespace tilery {

class Scalar;

namespace detail {
/// With its kind, tells any two scalars apart, signed zeros included.
constexpr std::int64_t bits_of(Scalar scalar);
[[noreturn]] void refuse_integer(std::uint64_t value);
}  // namespace detail

class Scalar {
 public:
  enum class Kind : std::uint8_t { boolean, integer, real };

  constexpr Scalar() = default;
  /// Throws if an int64 cannot hold it.
  template <std::integral T>
  constexpr Scalar(T value)
      : kind_(std::is_same_v<T, bool> ? Kind::boolean : Kind::integer),
        bits_(static_cast<std::int64_t>(value)) {
    if (std::is_unsigned_v<T> && bits_ < 0) detail::refuse_integer(value);
  }
  template <std::floating_point T>
  constexpr Scalar(T value)
      : kind_(Kind::real), bits_(std::bit_cast<std::int64_t>(static_cast<double>(value))) {}

  [[nodiscard]] constexpr Kind kind() const { return kind_; }
  [[nodiscard]] constexpr double real() const {
    return kind_ == Kind::real ? std::bit_cast<double>(bits_) : static_cast<double>(bits_);
  }
  /// A real number is truncated and saturates; NaN gives 0.
  [[nodiscard]] std::int64_t integer() const;

 private:
  friend constexpr std::int64_t detail::bits_of(Scalar scalar);

  Kind kind_ = Kind::integer;
  std::int64_t bits_ = 0;
};

constexpr std::int64_t detail::bits_of(Scalar scalar) { return scalar.bits_; }

std::string to_string(Scalar scalar);

}  // namespace tilery
