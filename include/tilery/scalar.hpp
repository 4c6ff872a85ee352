// Scalar: a number given to an operator. It is weak, as a Python number is: only its kind takes
// part in promotion.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>

namespace tilery {

class Scalar {
 public:
  enum class Kind : std::uint8_t { boolean, integer, real };

  constexpr Scalar() = default;
  template <std::integral T>
  constexpr Scalar(T value)
      : kind_(std::is_same_v<T, bool> ? Kind::boolean : Kind::integer),
        bits_(static_cast<std::int64_t>(value)) {}
  template <std::floating_point T>
  constexpr Scalar(T value)
      : kind_(Kind::real), bits_(std::bit_cast<std::int64_t>(static_cast<double>(value))) {}

  [[nodiscard]] constexpr Kind kind() const { return kind_; }
  [[nodiscard]] constexpr double real() const {
    return kind_ == Kind::real ? std::bit_cast<double>(bits_) : static_cast<double>(bits_);
  }
  /// A real number is truncated and saturates; NaN gives 0.
  [[nodiscard]] std::int64_t integer() const;
  /// With kind(), tells any two scalars apart, signed zeros included.
  [[nodiscard]] constexpr std::int64_t bits() const { return bits_; }

 private:
  Kind kind_ = Kind::integer;
  std::int64_t bits_ = 0;
};

std::string to_string(Scalar scalar);

}  // namespace tilery
