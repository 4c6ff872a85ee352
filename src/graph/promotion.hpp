// What kind of number each dtype holds, and PyTorch's rules for mixing them.
#pragma once

#include <span>

#include <tilery/dtype.hpp>
#include <tilery/scalar.hpp>

namespace tilery::detail::graph {

constexpr Scalar::Kind kind_of(DType dtype) {
  if (dtype == DType::boolean) return Scalar::Kind::boolean;
  return dtype <= DType::uint64 ? Scalar::Kind::integer : Scalar::Kind::real;
}

constexpr bool is_real(DType dtype) { return kind_of(dtype) == Scalar::Kind::real; }

constexpr bool is_float8(DType dtype) { return is_real(dtype) && size_of(dtype) == 1; }

constexpr bool is_unsigned(DType dtype) {
  return dtype == DType::uint8 || (dtype >= DType::uint16 && dtype <= DType::uint64);
}

/// The type that arithmetic on `dtype` is done in.
constexpr DType compute_type(DType dtype) {
  if (size_of(dtype) == 8) return dtype;
  if (dtype == DType::uint32) return DType::int64;
  return is_real(dtype) ? DType::float32 : DType::int32;
}

/// The dtype that holds any scalar of a kind.
constexpr DType widest(Scalar::Kind kind) {
  if (kind == Scalar::Kind::boolean) return DType::boolean;
  return kind == Scalar::Kind::integer ? DType::int64 : DType::float64;
}

/// The finite values of a dtype.
struct FiniteRange {
  Scalar lowest;
  Scalar highest;
};
FiniteRange finite_range(DType dtype);

/// An operand, as promotion sees it. A weaker one counts only if it is of a higher kind.
struct Promotable {
  enum class Strength : std::uint8_t { number, zero_dimensional, array };

  DType dtype;
  Strength strength;
};

DType promote(DType a, DType b);
DType promote(std::span<const Promotable> operands);

}  // namespace tilery::detail::graph
