// The algebra that operators are written in. Operands broadcast, and must already have one compute
// type. A plain number in a formula is a constant of that type.
#pragma once

#include <initializer_list>
#include <limits>
#include <optional>

#include "graph/node.hpp"
#include "runtime/bad_index.hpp"

namespace tilery::detail::graph {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Term input(std::int64_t trace, int slot, const Dims& shape, DType dtype);
Term number_argument(std::int64_t trace, int slot, DType dtype);
/// A user's number that is the same in every call.
Term literal(Scalar value);
Term constant(Scalar value, DType type);
Term zeros(const Dims& shape, DType type);
/// An extent, as a number that stays out of compiled code.
Term length(std::int64_t extent, DType type);
/// The int64 values 0 to extent - 1.
Term positions(std::int64_t extent);

/// Rounds, saturates or wraps to `dtype`.
Term cast(const Term& x, DType dtype);
/// The bits of x as a `from`, read as a `to`. Both have one size, and neither is bool.
Term bitcast(const Term& x, DType from, DType to);
/// The int64 `indices` as they are. A kernel on a GPU reports any that breaks the rule.
Term checked(const Term& indices, const IndexRule& rule);
/// Changes only the compute type. A user's number is converted on the host.
Term convert(const Term& x, DType type);

/// A term or a constant.
struct TermOrConstant {
  TermOrConstant(Term value) : term(std::move(value)) {}
  TermOrConstant(double value) : number(value) {}

  Term term;
  double number = 0;
};

Term pointwise(Pointwise primitive, std::initializer_list<TermOrConstant> operands);

// Each primitive under its own name: exp(x), maximum(x, 0), select(truth, x, y).
#define TILERY_ROW(name, ...)                                         \
  inline constexpr auto name = [](const auto&... operands) {          \
    return pointwise(Pointwise::name, {TermOrConstant(operands)...}); \
  };
TILERY_POINTWISE_PRIMITIVES(TILERY_ROW)
#undef TILERY_ROW

inline Term operator-(const Term& x) { return neg(x); }
inline Term operator+(const TermOrConstant& x, const TermOrConstant& y) { return add(x, y); }
inline Term operator-(const TermOrConstant& x, const TermOrConstant& y) { return sub(x, y); }
inline Term operator*(const TermOrConstant& x, const TermOrConstant& y) { return mul(x, y); }
inline Term operator/(const TermOrConstant& x, const TermOrConstant& y) { return div(x, y); }

/// 1 where x is not zero.
Term truth(const Term& x);

/// x, but with a gradient of 0 wherever the truth `open` is 0, even if infinity or NaN arrives.
/// Gates cost a forward kernel nothing.
Term gated(const Term& x, const Term& open);
/// x, as a constant to differentiation.
inline Term detached(const Term& x) { return gated(x, {}); }

/// The number of elements that a reduction over `axes` combines.
std::int64_t row_length(const Dims& shape, const Dims& axes);

/// Keeps `axes` with extent 1. Over no elements it gives `identity`, which sum and prod have
/// anyway.
Term reduce(Reduction reduction, const Term& x, const Dims& axes,
            std::optional<Scalar> identity = {});
Term scan(Reduction reduction, const Term& x, int axis);

}  // namespace tilery::detail::graph
