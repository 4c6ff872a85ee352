// Random numbers and dropout. They are functions of positions, so they fuse into their readers, and
// a backward pass draws them again.
#include <cmath>
#include <numbers>

#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operator.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

/// The bits of a dtype's significand.
int precision_of(DType dtype) {
  if (dtype == DType::float16) return 11;
  if (dtype == DType::bfloat16) return 8;
  return dtype == DType::float32 ? 24 : 53;
}

/// A multiple of 2^-precision from 0 to under 1, which no rounding can then lift to 1.
Term fraction(const Term& bits, int width, int precision, DType type) {
  const Term whole = shift_right(bits, width - precision);
  return convert(precision < 32 ? convert(whole, DType::int32) : whole, type) *
         std::ldexp(1.0, -precision);
}

Term rand_like(OperatorCall& call) {
  const RandomStream stream = call.random_stream(1);
  const Term& x = call[0];
  const int precision = precision_of(call.dtype);
  if (precision < 32) return fraction(random_bits(stream, x->shape), 32, precision, x->type);
  const auto [high, low] = two_words(stream, x->shape);
  return fraction(bit_or(shift_left(high, 31), shift_right(low, 1)), 63, precision, x->type);
}

/// By Box and Muller's method. The half keeps the logarithm's operand above 0.
Term randn_like(OperatorCall& call) {
  const Term& x = call[0];
  const auto [first, second] = two_words(call.random_stream(1), x->shape);
  const Term radius = sqrt(log((convert(first, x->type) + 0.5) * 0x1p-32) * -2);
  return radius * cos(convert(second, x->type) * (0x1p-31 * std::numbers::pi));
}

Term randint_like(OperatorCall& call) {
  const std::int64_t low = call.fixed(1).integer();
  const std::int64_t high = call.fixed(2).integer();
  const auto [lowest, highest] = finite_range(call.dtype);
  if (low >= high)
    throw_error(Error::Kind::value, "low must be less than high, got ", low, " and ", high);
  if (static_cast<double>(low) < lowest.real() || static_cast<double>(high - 1) > highest.real()) {
    throw_error(Error::Kind::value, call.dtype, " cannot hold all of [", low, ", ", high, ")");
  }
  const Term range = literal(high) - literal(low);
  return cast(random_below(call.random_stream(3), call[0]->shape, range) + literal(low),
              call.dtype);
}

Term dropout(OperatorCall& call) {
  call.require(call.number(1), [](Scalar p) {
    if (p.real() >= 0 && p.real() <= 1) return;
    throw_error(Error::Kind::value, "dropout: p must lie in [0, 1], got ", to_string(p));
  });
  const Term& x = call[0];
  const Term& p = call[1];
  const Term drawn = uniform(random_bits(call.random_stream(2), x->shape));
  // A product, as in PyTorch, so that a NaN is not hidden by being dropped.
  return x * select(less(drawn, convert(call.number(1), DType::float32)), 0, 1 / (1 - p));
}

}  // namespace

Rows random_rows() {
  const Parameter x{"x"};
  return {
      {"rand_like",
       {x, seed_parameter, offset_parameter},
       typing::wide_floats,
       "rand_like",
       10,
       "Uniform numbers from 0 to under 1, with x's shape and dtype.",
       rand_like},
      {"randn_like",
       {x, seed_parameter, offset_parameter},
       typing::wide_floats,
       "randn_like",
       26,
       "Normal numbers of mean 0 and variance 1, with x's shape and dtype.",
       randn_like},
      {"randint_like",
       {x, {"low", Role::axis}, {"high", Role::axis}, seed_parameter, offset_parameter},
       typing::general,
       "randint_like",
       22,
       "Uniform integers from low to under high, with x's shape and dtype.",
       randint_like},
      {"dropout",
       {x, {"p", Role::number, "0.5", false, {}, true}, seed_parameter, offset_parameter},
       typing::floats,
       "nn.functional.dropout",
       12,
       "x / (1 - p), but 0 where rand_like's float32 number is less than p.",
       dropout},
  };
}

}  // namespace tilery::detail::graph
