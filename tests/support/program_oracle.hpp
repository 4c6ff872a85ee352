// A plain interpreter of Programs in double precision. Beside each value it carries a bound on the
// error that a back end may have made by then, so no test needs a tolerance of its own.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <vector>

#include <tilery/math/philox.hpp>

#include "support/program_builder.hpp"

namespace tilery::test {

struct Expected {
  double real = 0;
  int64 integer = 0;
  double error = 0;  ///< For an integer, nonzero means that rounding could have changed it.
};

namespace oracle {

using detail::Pointwise;
using detail::Reduction;
using detail::Step;
using Row = std::vector<Expected>;

template <class T>
Expected widened(T value) {
  return {detail::convert<double>(value), detail::convert<int64>(value)};
}

inline Expected read(const Memory& memory, const detail::StridedArray& operand, int64 offset) {
  return with_type(operand.dtype, [&]<class T>(T value) {
    std::memcpy(static_cast<void*>(&value), &memory[operand.buffer].at(offset * sizeof(T)),
                sizeof(T));
    return widened(value);
  });
}

/// Rounding is monotonic, so the ends of the error's interval bound the result.
inline Expected converted(const Expected& x, DType from, DType to) {
  return with_type(to, [&]<class T>(T) {
    const T whole = from == DType::uint64 ? detail::convert<T>(static_cast<uint64>(x.integer))
                                          : detail::convert<T>(x.integer);
    Expected result = widened(is_real(from) ? detail::convert<T>(x.real) : whole);
    if (x.error == 0) return result;
    if (!is_real(from)) return Expected{result.real, result.integer, HUGE_VAL};
    for (const double end : {x.real - x.error, x.real + x.error}) {
      result.error =
          std::fmax(result.error, std::abs(widened(detail::convert<T>(end)).real - result.real));
    }
    return result;
  });
}

/// Of a value that is exact.
inline Expected reinterpreted(const Expected& x, DType from, DType to) {
  uint64 bits = 0;
  with_type(from, [&]<class T>(T) {
    const T value = is_real(from) ? detail::convert<T>(x.real) : detail::convert<T>(x.integer);
    std::memcpy(&bits, &value, sizeof value);
  });
  return with_type(to, [&]<class T>(T value) {
    std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return widened(value);
  });
}

template <class T>
T common_result(Pointwise pointwise, T a, T b, T c) {
  switch (pointwise) {
    case Pointwise::neg:
      return -a;
    case Pointwise::abs:
      return a < 0 ? -a : a + 0;
    case Pointwise::sign:
      return (a > 0) - (a < 0);
    case Pointwise::add:
      return a + b;
    case Pointwise::sub:
      return a - b;
    case Pointwise::mul:
      return a * b;
    case Pointwise::maximum:
    case Pointwise::clamp_min:
      return a < b || b != b ? b : a;
    case Pointwise::minimum:
    case Pointwise::clamp_max:
      return a > b || b != b ? b : a;
    case Pointwise::equal:
      return a == b;
    case Pointwise::not_equal:
      return a != b;
    case Pointwise::less:
      return a < b;
    case Pointwise::less_equal:
      return a <= b;
    default:
      return a != 0 ? b : c;
  }
}

inline double real_result(Pointwise pointwise, double a, double b, double c) {
  switch (pointwise) {
#define TILERY_ROW(name) \
  case Pointwise::name:  \
    return std::name(a);
    // clang-format off
    TILERY_ROW(sqrt) TILERY_ROW(exp) TILERY_ROW(exp2) TILERY_ROW(expm1) TILERY_ROW(log)
    TILERY_ROW(log10)
    TILERY_ROW(log2) TILERY_ROW(log1p) TILERY_ROW(sin) TILERY_ROW(cos) TILERY_ROW(tanh)
    TILERY_ROW(erf) TILERY_ROW(floor) TILERY_ROW(ceil) TILERY_ROW(trunc)
    // clang-format on
#undef TILERY_ROW
              case Pointwise::round:
    return std::nearbyint(a);
  case Pointwise::rsqrt:
    return 1 / std::sqrt(a);
  case Pointwise::sigmoid:
    return 1 / (1 + std::exp(-a));
  case Pointwise::gelu:
    return a * std::erfc(-a / std::sqrt(2.0)) / 2;
  case Pointwise::gelu_slope:
    return (std::erfc(-a / std::sqrt(2.0)) / 2) +
           (a * std::exp(-a * a / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  case Pointwise::div:
    return a / b;
  case Pointwise::pow:
    return std::pow(a, b);
  case Pointwise::floor_divide:
    return std::floor(a / b);
  case Pointwise::remainder:
    return std::fmod(a, b) + (std::fmod(a, b) * b < 0 ? b : 0);
    default : return common_result(pointwise, a, b, c);
  }
}

/// Wider than any operand, so that wrapping is left to the caller.
inline __int128 integer_result(Pointwise pointwise, int bits, __int128 a, __int128 b, __int128 c) {
  const auto quotient = [&] { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); };
  switch (pointwise) {
    case Pointwise::bit_not:
      return ~a;
    case Pointwise::bit_and:
      return a & b;
    case Pointwise::bit_or:
      return a | b;
    case Pointwise::bit_xor:
      return a ^ b;
    case Pointwise::shift_left:
      return b < 0 || b >= bits ? 0 : a << b;
    case Pointwise::shift_right:
      return a >> (b < 0 || b >= bits ? bits : b);
    case Pointwise::philox:
      return detail::philox_words(static_cast<uint64>(a), static_cast<uint64>(b) / 4)[b & 3];
    case Pointwise::multiply_high:
      return a * b >> bits;
    case Pointwise::floor_divide:
      return b == 0 ? 0 : quotient();
    case Pointwise::remainder:
      return b == 0 ? 0 : a - quotient() * b;
    case Pointwise::pow: {
      int64 power = b < 0 && a * a != 1 ? 0 : 1;
      for (__int128 i = 0; i < (b < 0 ? -b : b); ++i) power = static_cast<int64>(power * a);
      return power;
    }
    default:
      return common_result(pointwise, a, b, c);
  }
}

inline double ulp_of(DType type, double value) {
  return type == DType::float32 ? std::fmax(std::abs(value) * 0x1p-23, 0x1p-126)
                                : std::fmax(std::abs(value) * 0x1p-52, 0x1p-1022);
}

inline double ulps_allowed(Pointwise pointwise) {
  using enum Pointwise;
  for (const Pointwise exact : {neg, abs, sign, floor, ceil, round, trunc, maximum, minimum,
                                clamp_min, clamp_max, select}) {
    if (pointwise == exact) return 0;
  }
  return pointwise == add || pointwise == sub || pointwise == mul || pointwise == div ? 1 : 5;
}

/// `type` is that of the operands.
inline Expected applied(const Step& step, DType type, const Expected& a, const Expected& b,
                        const Expected& c) {
  if (!is_real(type)) {
    const auto wide = static_cast<int64>(
        integer_result(step.pointwise, 8 * size_of(type), a.integer, b.integer, c.integer));
    return converted({0, wide, a.error + b.error + c.error}, DType::int64, step.type);
  }
  Expected result{real_result(step.pointwise, a.real, b.real, c.real)};
  for (int corner = 0; corner < 4 && a.error + b.error + c.error > 0; ++corner) {
    const double side = corner < 2 ? 1 : -1;
    const double moved =
        real_result(step.pointwise, a.real + (corner % 2 == 0 ? a.error : -a.error),
                    b.real + side * b.error, c.real + side * c.error);
    result.error = std::fmax(result.error, std::abs(moved - result.real));
  }
  if (!is_real(step.type)) return {result.real, static_cast<int64>(result.real), result.error};
  if (step.pointwise == Pointwise::select && a.error > 0) result.error = HUGE_VAL;
  if (type == DType::float32 && std::isinf(static_cast<float>(result.real)))
    result.real *= HUGE_VAL;
  if (!std::isfinite(result.real)) return {result.real};
  result.error += ulps_allowed(step.pointwise) * ulp_of(type, result.real);
  if (step.pointwise == Pointwise::gelu) result.error += 3 * ulp_of(type, a.real);
  if (step.pointwise == Pointwise::gelu_slope) result.error += 3 * ulp_of(type, 1);
  return result;
}

inline Expected found(Reduction reduction, DType type, const Row& row) {
  const bool skips = reduction == Reduction::nanargmax || reduction == Reduction::nanargmin;
  const bool greatest = reduction == Reduction::max || reduction == Reduction::argmax ||
                        reduction == Reduction::nanargmax;
  const auto beats = [&](const Expected& x, const Expected& y) {
    if (!is_real(type)) return greatest ? x.integer > y.integer : x.integer < y.integer;
    if (std::isnan(x.real) || std::isnan(y.real))
      return std::isnan(x.real) != skips && std::isnan(y.real) == skips;
    return greatest ? x.real > y.real : x.real < y.real;
  };
  int64 best = 0;
  double error = 0;
  for (int64 i = 0; i < std::ssize(row); ++i) {
    if (beats(row[i], row[best])) best = i;
    error = std::fmax(error, row[i].error);
  }
  Expected result = reduction >= Reduction::argmax ? widened(best) : row[best];
  result.error = error;
  return result;
}

/// Every prefix's sum or product. A sum is within 1e-5 of the sum of magnitudes in float32.
inline Row scanned(Reduction reduction, DType type, Row row) {
  const bool sums = reduction == Reduction::sum;
  const Step step{.type = type, .pointwise = sums ? Pointwise::add : Pointwise::mul};
  if (!sums || !is_real(type)) {
    for (std::size_t i = 1; i < row.size(); ++i)
      row[i] = applied(step, type, row[i - 1], row[i], {});
    return row;
  }
  long double total = 0;
  double error = 0;
  for (Expected& x : row) {
    total += x.real;
    error += x.error + std::abs(x.real) * (type == DType::float32 ? 1e-5 : 1e-12);
    x = {static_cast<double>(total), 0, std::isfinite(error) ? error : 0};
  }
  return row;
}

/// Every step's value at each position of one row. `contracted` is the row's product, if any.
inline std::vector<Row> evaluate(const Example& example, int64 row,
                                 const Expected& contracted = {}) {
  const detail::Program& program = example.program;
  const int64 length = program.row_length();
  std::vector<Row> values;
  for (const Step& step : program.steps) {
    const int last = step.args[step.args[1] < 0 ? 0 : 1];
    const DType from = last < 0 ? step.type : program.steps[last].type;
    const auto element = [&](int64 i) -> Expected {
      const auto arg = [&](int k) {
        return step.args[k] < 0 ? Expected{} : values[step.args[k]][i];
      };
      const auto number = [&](detail::Number n) {
        return converted(is_real(step.type) ? Expected{n.real} : widened(n.integer), step.type,
                         step.type);
      };
      switch (step.kind) {
        case Step::Kind::scalar:
          return number(example.scalars[step.slot]);
        case Step::Kind::constant:
          return number(step.constant);
        case Step::Kind::length:
          return converted(widened(length), DType::int64, step.type);
        case Step::Kind::result:
          return contracted;
        case Step::Kind::position:
          return widened(i);
        case Step::Kind::pointwise:
          return applied(step, from, arg(0), arg(1), arg(2));
        case Step::Kind::cast:
          return converted(converted(arg(0), from, step.through), step.through, step.type);
        case Step::Kind::bitcast:
          return converted(reinterpreted(arg(0), step.from, step.through), step.through, step.type);
        case Step::Kind::check:
          return arg(0);
        default:
          const detail::StridedArray& input = program.inputs[step.slot];
          const int64 index = arg(0).integer;
          const int64 offset = offset_of(input, row * length + i) + index * step.stride;
          const auto outside = [&](int64 x) { return x < step.range.begin || x >= step.range.end; };
          if (step.kind == Step::Kind::coordinate) return widened(offset);
          if (step.kind == Step::Kind::bounded_load && outside(offset)) return {};
          if (step.kind == Step::Kind::lookup && outside(index))
            return {is_real(step.type) ? NAN : 0};
          return converted(read(example.memory, input, offset), input.dtype, step.type);
      }
    };
    Row result(length);
    if (step.kind == Step::Kind::scan) {
      result = scanned(step.reduction, from, values[last]);
    } else if (step.kind != Step::Kind::reduce) {
      for (int64 i = 0; i < length; ++i) result[i] = element(i);
    } else if (step.reduction == Reduction::sum || step.reduction == Reduction::prod) {
      result.assign(length, scanned(step.reduction, from, values[last]).back());
    } else {
      result.assign(length, found(step.reduction, from, values[last]));
    }
    values.push_back(std::move(result));
  }
  return values;
}

}  // namespace oracle
}  // namespace tilery::test
