#include "gradient/rules.hpp"

#include <numbers>

#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

using Kind = Operation::Kind;
namespace numbers = std::numbers;

Term normal_density(const Term& x) {
  return exp(x * x * -0.5) * (numbers::inv_sqrtpi / numbers::sqrt2);
}

/// `low` and `high` are x and the bound, in the order that leaves x unclamped. At a user's bound
/// the slope is x's; at a constant of an operator's own, as in relu, it is 0.
Term clamp_vjp(const Term& low, const Term& high, const Term& bound, bool of_x, const Term& g) {
  if (!of_x) return select(less(high, low), g, 0);
  const Term& source = bound->kind == Kind::view ? bound->operands[0] : bound;
  if (source->kind == Kind::constant) return select(less_equal(high, low), 0, g);
  return select(less_equal(low, high), g, 0);
}

Dims reduced_axes(const Term& y) {
  Dims axes;
  for (int axis = 0; axis < y->shape.size(); ++axis) {
    if (y->shape[axis] != y->operands[0]->shape[axis]) axes.push_back(axis);
  }
  return axes;
}

/// Each element gets the product of the others, which no division can give beside a zero.
Term product_vjp(const Term& x, const Dims& axes, const Term& g) {
  const Term zero = equal(x, 0);
  const Term nonzero = select(zero, 1, x);
  const Term alone = equal(reduce(Reduction::sum, zero, axes), zero);
  return select(alone, g * reduce(Reduction::prod, nonzero, axes) / nonzero, 0);
}

/// Ties share the cotangent evenly. Under a gate, it is the gate that names them, and so a NaN can
/// be one.
Term extreme_vjp(const Term& x, const Term& y, const Dims& axes, const Term& g) {
  const bool is_named = x->kind == Kind::gate && !x->application && x->operands.size() > 1;
  const Term tied = is_named ? x->operands[1] : equal(x, y);
  const Term chosen = convert(tied, g->type);
  return chosen * (g / reduce(Reduction::sum, chosen, axes));
}

Term suffix_sums(const Term& x, int axis) {
  return reversed(scan(Reduction::sum, reversed(x, axis), axis), axis);
}

}  // namespace

Term pointwise_vjp(const Term& y, std::size_t operand, const Term& g) {
  const Term& x = y->operands[operand];
  const Term& a = y->operands.front();
  const Term& b = y->operands.back();
  const bool first = operand == 0;
  const Term& other = first ? b : a;
  using P = Pointwise;
  // clang-format off
  switch (y->pointwise) {
    case P::neg:       return -g;
    case P::abs:       return g * sign(x);
    case P::sqrt:      return g * (0.5 / y);
    case P::rsqrt:     return g * y * y * y * -0.5;
    case P::exp:       return g * y;
    case P::exp2:      return g * y * numbers::ln2;
    case P::expm1:     return g * exp(x);
    case P::log:       return g / x;
    case P::log2:      return g / (x * numbers::ln2);
    case P::log10:     return g / (x * numbers::ln10);
    case P::log1p:     return g / (1 + x);
    case P::sin:       return g * cos(x);
    case P::cos:       return -g * sin(x);
    case P::tanh:      return g * (1 - y * y);
    case P::erf:       return g * exp(-x * x) * (2 * numbers::inv_sqrtpi);
    case P::sigmoid:   return g * (y - y * y);
    case P::gelu:      return g * gelu_slope(x);
    case P::gelu_slope: return g * normal_density(x) * (2 - x * x);
    case P::add:       return g;
    case P::sub:       return first ? g : -g;
    case P::mul:       return g * other;
    case P::div:       return first ? g / b : -(g / b) * y;
    case P::remainder: return first ? g : -g * floor_divide(a, b);
    case P::maximum:   return select(less(x, other), 0, select(equal(a, b), g * 0.5, g));
    case P::minimum:   return select(less(other, x), 0, select(equal(a, b), g * 0.5, g));
    case P::clamp_min: return clamp_vjp(b, a, b, first, g);
    case P::clamp_max: return clamp_vjp(a, b, b, first, g);
    case P::select:    return operand == 1 ? select(a, g, 0) : select(a, 0, g);
    case P::pow:
      return g * (first ? select(equal(b, 0), 0, b * pow(a, b - 1))
                        : select(bit_and(equal(a, 0), less_equal(0, b)), 0, y * log(a)));
    // Steps, and what takes or gives no float. No default, so that a new primitive needs a rule.
    case P::sign: case P::floor: case P::ceil: case P::round: case P::trunc: case P::floor_divide:
    case P::bit_not: case P::bit_and: case P::bit_or: case P::bit_xor:
    case P::shift_left: case P::shift_right: case P::multiply_high: case P::philox:
    case P::equal: case P::not_equal: case P::less: case P::less_equal:
      break;
  }
  // clang-format on
  return zeros(x->shape, x->type);
}

Term reduction_vjp(const Term& y, const Term& g) {
  const Term& x = y->operands[0];
  if (y->reduction == Reduction::sum) return broadcast(g, x->shape);
  if (y->reduction == Reduction::prod) return product_vjp(x, reduced_axes(y), g);
  return extreme_vjp(x, y, reduced_axes(y), g);
}

Term scan_vjp(const Term& y, const Term& g) {
  if (y->reduction == Reduction::sum) return suffix_sums(g, y->axis);
  // Up to the first zero, divide by x. That zero gets the products without it, and the rest get 0.
  const Term& x = y->operands[0];
  const Term seen = scan(Reduction::sum, equal(x, 0), y->axis);
  const Term first_zero = bit_and(equal(x, 0), equal(seen, 1));
  const Term without = scan(Reduction::prod, select(first_zero, 1, x), y->axis);
  return select(equal(seen, 0), suffix_sums(g * y, y->axis) / x,
                select(first_zero, suffix_sums(g * without, y->axis), 0));
}

}  // namespace tilery::detail::graph
