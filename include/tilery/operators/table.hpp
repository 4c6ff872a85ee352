// The pointwise operators that have no options. A row here is a whole operator: its C++ and Python
// functions, its entry in the manifest and the reference page, and its conformance test.
#pragma once

// X(name, typing, the function in torch that it matches, FLOPs an element, graph, summary)
//
// The typings are explained in src/ops/operator.hpp. A graph is written in src/graph/terms.hpp's
// algebra, on `x` and `y` in their common compute type; `real` says whether that is a float.

// clang-format off
#define TILERY_DETAIL_UNARY_OPERATORS(X) \
  X(neg, numeric, "neg", 1, -x, "-x.") \
  X(abs, numeric, "abs", 1, abs(x), "The magnitude of x.") \
  X(sign, general, "sign", 1, sign(x), "-1, 0 or 1.") \
  X(reciprocal, floating, "reciprocal", 1, 1 / x, "1 / x.") \
  X(square, counting, "square", 1, x * x, "x * x.") \
  X(sqrt, floating, "sqrt", 1, sqrt(x), "The square root.") \
  X(rsqrt, floating, "rsqrt", 1, rsqrt(x), "1 / sqrt(x).") \
  X(exp, floating, "exp", 1, exp(x), "e to the power x.") \
  X(exp2, floating, "exp2", 1, exp2(x), "2 to the power x.") \
  X(expm1, floating, "expm1", 1, expm1(x), "exp(x) - 1, accurate near 0.") \
  X(log, floating, "log", 1, log(x), "The natural logarithm.") \
  X(log2, floating, "log2", 1, log2(x), "The logarithm to base 2.") \
  X(log10, floating, "log10", 1, log10(x), "The logarithm to base 10.") \
  X(log1p, floating, "log1p", 1, log1p(x), "log(1 + x), accurate near 0.") \
  X(sin, floating, "sin", 1, sin(x), "The sine of x radians.") \
  X(cos, floating, "cos", 1, cos(x), "The cosine of x radians.") \
  X(tanh, floating, "tanh", 1, tanh(x), "The hyperbolic tangent.") \
  X(erf, floating, "erf", 1, erf(x), "The error function.") \
  X(floor, numeric, "floor", 1, real ? floor(x) : x, "Rounds down.") \
  X(ceil, numeric, "ceil", 1, real ? ceil(x) : x, "Rounds up.") \
  X(round, numeric, "round", 1, real ? round(x) : x, "Rounds to the nearest integer, ties to even.") \
  X(trunc, numeric, "trunc", 1, real ? trunc(x) : x, "Rounds towards 0.") \
  X(isnan, classifying, "isnan", 1, not_equal(x, x), "Whether x is NaN.") \
  X(isinf, classifying, "isinf", 1, equal(abs(x), infinity), "Whether x is infinite.") \
  X(isfinite, classifying, "isfinite", 1, less(abs(x), infinity), "Whether x is neither infinite nor NaN.") \
  X(logical_not, logical, "logical_not", 1, equal(x, 0), "Whether x is 0.") \
  X(bitwise_not, bitwise, "bitwise_not", 1, call.dtype == DType::boolean ? equal(x, 0) : bit_not(x), "Flips each bit.") \
  X(relu, numeric, "nn.functional.relu", 1, clamp_min(x, 0), "max(x, 0).") \
  X(selu, floats, "nn.functional.selu", 4, 1.0507009873554805 * select(less_equal(x, 0), 1.6732632423543772 * expm1(gated(x, less_equal(x, 0))), x), "The self-normalising ELU.") \
  X(sigmoid, floating, "sigmoid", 3, sigmoid(x), "1 / (1 + exp(-x)).") \
  X(silu, floats, "nn.functional.silu", 4, x * sigmoid(x), "x * sigmoid(x).") \
  X(mish, floats, "nn.functional.mish", 7, x * tanh_of_softplus(x), "x * tanh(softplus(x)).") \
  X(hardsigmoid, floats, "nn.functional.hardsigmoid", 4, ramp(x), "clamp(x + 3, 0, 6) / 6.") \
  X(hardswish, floats, "nn.functional.hardswish", 5, x * ramp(x), "x * hardsigmoid(x).")

#define TILERY_DETAIL_BINARY_OPERATORS(X) \
  X(add, general, "add", 1, x + y, "x + y.") \
  X(sub, numeric, "sub", 1, x - y, "x - y.") \
  X(mul, general, "mul", 1, x * y, "x * y.") \
  X(div, floating, "div", 1, x / y, "x / y, as a float.") \
  X(floor_divide, numeric, "floor_divide", 1, floor_divide(x, y), "x / y, rounded down.") \
  X(remainder, numeric, "remainder", 1, remainder(x, y), "What floor_divide leaves, with the sign of y.") \
  X(pow, general, "pow", 1, power(call, x, y), "x to the power y.") \
  X(maximum, selecting, "maximum", 1, maximum(x, y), "The greater of x and y, or NaN if either is.") \
  X(minimum, selecting, "minimum", 1, minimum(x, y), "The lesser of x and y, or NaN if either is.") \
  X(eq, comparing, "eq", 1, equal(x, y), "x == y.") \
  X(ne, comparing, "ne", 1, not_equal(x, y), "x != y.") \
  X(lt, comparing, "lt", 1, less(x, y), "x < y.") \
  X(le, comparing, "le", 1, less_equal(x, y), "x <= y.") \
  X(gt, comparing, "gt", 1, less(y, x), "x > y.") \
  X(ge, comparing, "ge", 1, less_equal(y, x), "x >= y.") \
  X(logical_and, logical, "logical_and", 1, bit_and(x, y), "Whether neither is 0.") \
  X(logical_or, logical, "logical_or", 1, bit_or(x, y), "Whether either is not 0.") \
  X(logical_xor, logical, "logical_xor", 1, bit_xor(x, y), "Whether exactly one is 0.") \
  X(bitwise_and, bitwise, "bitwise_and", 1, bit_and(x, y), "The bits set in both.") \
  X(bitwise_or, bitwise, "bitwise_or", 1, bit_or(x, y), "The bits set in either.") \
  X(bitwise_xor, bitwise, "bitwise_xor", 1, bit_xor(x, y), "The bits set in exactly one.") \
  X(bitwise_left_shift, integers, "bitwise_left_shift", 1, shift_left(x, y), "x shifted left by y bits. A count outside the dtype's width gives 0.") \
  X(bitwise_right_shift, integers, "bitwise_right_shift", 1, shift_right(x, y), "x shifted right by y bits, and filled with its sign.") \
  X(multiply_high, integers, "", 1, high_half(call.dtype, x, y), "The upper half of the product that has twice the dtype's width.")

// The reductions that take only axes, written on `x` and `axes`.
#define TILERY_DETAIL_REDUCTIONS(X) \
  X(sum, summing, "sum", 1, reduce(Reduction::sum, x, axes), "The sum.") \
  X(mean, floats, "mean", 1, mean(x, axes), "The mean.") \
  X(prod, summing, "prod", 1, reduce(Reduction::prod, x, axes), "The product.") \
  X(max, general, "amax", 1, reduce(Reduction::max, x, axes), "The greatest element, or NaN if there is one.") \
  X(min, general, "amin", 1, reduce(Reduction::min, x, axes), "The least element, or NaN if there is one.") \
  X(argmax, indexing, "argmax", 1, reduce(Reduction::argmax, x, axes), "The position of the first NaN, or else of the first greatest element.") \
  X(argmin, indexing, "argmin", 1, reduce(Reduction::argmin, x, axes), "The position of the first NaN, or else of the first least element.") \
  X(nanargmax, indexing, "", 1, reduce(Reduction::nanargmax, x, axes), "As argmax, but skips NaN; 0 if there is nothing else.") \
  X(nanargmin, indexing, "", 1, reduce(Reduction::nanargmin, x, axes), "As argmin, but skips NaN; 0 if there is nothing else.") \
  X(all, logical, "all", 1, reduce(Reduction::min, x, axes, 1), "Whether no element is 0.") \
  X(any, logical, "any", 1, reduce(Reduction::max, x, axes, 0), "Whether some element is not 0.") \
  X(count_nonzero, tallying, "count_nonzero", 1, reduce(Reduction::sum, cast(x, DType::int64), axes), "How many elements are not 0.") \
  X(logsumexp, floating, "logsumexp", 4, log_sum_exp(x, axes), "log(sum(exp(x))), without overflow.")
// clang-format on
