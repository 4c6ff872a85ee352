// The operations that every graph is made of, and that both back ends implement.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tilery::detail {

// X(name, function object in tilery::detail::fn, operands, types, result)
//
// All operands of a pointwise primitive have one compute type: float32, float64, int32, int64 or
// uint64.
// `types` says which of them it takes: any, floats or integers. `result` is `same` as the operands,
// or a `truth`. A truth is an int32 that is 0 or 1; the first operand of `select` is one.
#define TILERY_POINTWISE_PRIMITIVES(X)              \
  X(neg, Neg, 1, any, same)                         \
  X(abs, Abs, 1, any, same)                         \
  X(sign, Sign, 1, any, same)                       \
  X(sqrt, Sqrt, 1, floats, same)                    \
  X(rsqrt, Rsqrt, 1, floats, same)                  \
  X(exp, Exp, 1, floats, same)                      \
  X(exp2, Exp2, 1, floats, same)                    \
  X(expm1, Expm1, 1, floats, same)                  \
  X(log, Log, 1, floats, same)                      \
  X(log2, Log2, 1, floats, same)                    \
  X(log10, Log10, 1, floats, same)                  \
  X(log1p, Log1p, 1, floats, same)                  \
  X(sin, Sin, 1, floats, same)                      \
  X(cos, Cos, 1, floats, same)                      \
  X(tanh, Tanh, 1, floats, same)                    \
  X(erf, Erf, 1, floats, same)                      \
  X(floor, Floor, 1, floats, same)                  \
  X(ceil, Ceil, 1, floats, same)                    \
  X(round, Round, 1, floats, same)                  \
  X(trunc, Trunc, 1, floats, same)                  \
  X(sigmoid, Sigmoid, 1, floats, same)              \
  X(gelu, Gelu, 1, floats, same)                    \
  X(gelu_slope, GeluSlope, 1, floats, same)         \
  X(bit_not, BitNot, 1, integers, same)             \
  X(add, Add, 2, any, same)                         \
  X(sub, Sub, 2, any, same)                         \
  X(mul, Mul, 2, any, same)                         \
  X(div, Div, 2, floats, same)                      \
  X(floor_divide, FloorDivide, 2, any, same)        \
  X(remainder, Remainder, 2, any, same)             \
  X(pow, Pow, 2, any, same)                         \
  X(maximum, Maximum, 2, any, same)                 \
  X(minimum, Minimum, 2, any, same)                 \
  X(clamp_min, ClampMin, 2, any, same)              \
  X(clamp_max, ClampMax, 2, any, same)              \
  X(bit_and, BitAnd, 2, integers, same)             \
  X(bit_or, BitOr, 2, integers, same)               \
  X(bit_xor, BitXor, 2, integers, same)             \
  X(shift_left, ShiftLeft, 2, integers, same)       \
  X(shift_right, ShiftRight, 2, integers, same)     \
  X(multiply_high, MultiplyHigh, 2, integers, same) \
  X(philox, PhiloxWord, 2, integers, same)          \
  X(equal, Equal, 2, any, truth)                    \
  X(not_equal, NotEqual, 2, any, truth)             \
  X(less, Less, 2, any, truth)                      \
  X(less_equal, LessEqual, 2, any, truth)           \
  X(select, Select, 3, any, same)

enum class Pointwise : std::uint8_t {
#define TILERY_ROW(name, ...) name,
  TILERY_POINTWISE_PRIMITIVES(TILERY_ROW)
#undef TILERY_ROW
};

struct PointwiseFacts {
  enum class Result : std::uint8_t { same, truth };

  std::string_view name;
  int operands;
  Result result;
};

inline constexpr PointwiseFacts pointwise_facts[] = {
#define TILERY_ROW(name, Function, operands, types, result) \
  {#name, operands, PointwiseFacts::Result::result},
    TILERY_POINTWISE_PRIMITIVES(TILERY_ROW)
#undef TILERY_ROW
};

constexpr const PointwiseFacts& facts_of(Pointwise primitive) {
  return pointwise_facts[static_cast<std::size_t>(primitive)];
}

/// max and min propagate NaN. The arg forms give an int64: the first NaN, else the lowest index
/// among ties; their nan forms skip NaN, and give 0 when there is nothing else. Scans take the
/// first four.
enum class Reduction : std::uint8_t { sum, prod, max, min, argmax, argmin, nanargmax, nanargmin };

}  // namespace tilery::detail
