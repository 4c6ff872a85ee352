// Quantising weights, and the products of quantised operands.
#include "families/quantized/quantized.hpp"

#include <array>

#include <tilery/core/arithmetic.hpp>

#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"

namespace tilery::detail::graph {
namespace {

/// A group of zeros has the scale 0, and its codes stand for 0.
Term over(const Term& x, const Term& scale) { return x / select(equal(scale, 0), 1, scale); }

Term nibble(const Term& x) { return clamp_max(clamp_min(x, 0), 15); }

Term quantize(OperatorCall& call) {
  constexpr std::array dtypes = {DType::uint8, DType::int8, DType::float8_e4m3fn};
  constexpr std::array greatest = {7.0, 127.0, 448.0};
  const auto format = static_cast<std::size_t>(call.choice(1, {"int4", "int8", "fp8"}));
  const DType code = dtypes.at(format);
  const Dims& shape = call[0]->shape;
  if (shape.size() != 2 || shape[1] == 0)
    throw_error(Error::Kind::value, "weight must be (out, in), with an in of 1 or more, got ",
                shape);
  const std::int64_t group = call.has(2) ? call.fixed(2).integer() : shape[1];
  if (group <= 0 || shape[1] % group != 0 || group % packing_of(code) != 0) {
    throw_error(Error::Kind::value, "group must divide the ", shape[1], " inputs",
                code == DType::uint8 ? " and be even" : "", ", got ", group);
  }
  const bool shifted = flag(call, 3);
  if (shifted && code != DType::uint8) throw_error(Error::Kind::value, "only int4 has zero points");

  const Dims table = {shape[0], shape[1] / group};
  const Term x = reshape(detached(call[0]), {table[0], table[1], group});
  const Term low = minimum(reduce(Reduction::min, x, {2}), 0);
  const Term high = maximum(reduce(Reduction::max, x, {2}), 0);
  const Term scale =
      cast(shifted ? high / 15 - low / 15 : maximum(high, -low) / greatest.at(format), call.dtype);
  const Term zero = shifted ? nibble(round(over(-low, scale))) : constant(8, x->type);
  call.also(reshape(scale, table), call.dtype);
  if (shifted) call.also(cast(reshape(zero, table), code), code);
  call.dtype = code;
  if (code != DType::uint8)
    return reshape(cast(code == DType::int8 ? round(over(x, scale)) : over(x, scale), code), shape);
  const auto half_of = [&](int first) {
    return cast(nibble(round(over(slice(x, 2, first, group, 2), scale)) + zero), code);
  };
  return reshape(half_of(0) + half_of(1) * 16, {shape[0], shape[1] / 2});
}

/// From the values at `first`, and the scales and zeros after them.
QuantizedWeight weight_at(const OperatorCall& call, std::size_t first) {
  const DType code = call.dtype_of(first);
  require(code == DType::uint8 || code == DType::int8 || is_float8(code), call, first, first + 1,
          "values must be uint8, with two of 4 bits in each, or int8 or float8", Error::Kind::type);
  const Dims& values = call[first]->shape;
  const Dims& scales = call[first + 1]->shape;
  require(
      values.size() == 2 && scales.size() == 2 && values[0] == scales[0] && scales[1] > 0 &&
          values[1] % scales[1] == 0,
      call, first, first + 1,
      "scales must be (out, groups), with a count of groups that divides the columns of values");
  QuantizedWeight weight{as_operand(call[first], code), operand(call, first + 1)};
  if (!call[first + 2]) return weight;
  require(code == DType::uint8 && call.dtype_of(first + 2) == code, call, first, first + 2,
          "zeros go only with values of 4 bits, and both must be uint8", Error::Kind::type);
  require(call[first + 2]->shape == scales, call, first + 1, first + 2,
          "zeros must have the shape of scales");
  weight.zeros = as_operand(call[first + 2], code);
  return weight;
}

Term dequantize(OperatorCall& call) { return weight_at(call, 0).dequantized(); }

Term quantized_linear(OperatorCall& call) {
  for (const std::size_t index : {2, 4}) {
    require(!call[index] || call.dtype_of(index) == call.dtype, call, 0, index,
            "the dtypes must be the same", Error::Kind::type);
  }
  const QuantizedWeight weight = weight_at(call, 1);
  const Dims& x = call[0]->shape;
  const Dims& codes = weight.codes->shape;
  const std::int64_t inputs = codes[1] * packing_of(weight.codes->storage);
  require(!x.empty() && x.back() == inputs, call, 0, 1,
          join("x must end in the weight's ", inputs, " inputs"));
  const Term result = quantized_product(operand(call, 0), weight);
  if (!call[4]) return result;
  require(call[4]->shape == Dims{codes[0]}, call, 1, 4,
          "bias must have one element for each row of values");
  return result + call[4];
}

/// The scales of operand 0 or 1 as a matrix, or none.
Term scales_of(const OperatorCall& call, std::size_t index) {
  if (!call[2 + index]) return {};
  require(call.dtype_of(2 + index) == DType::float32, call, index, 2 + index,
          "scales must be float32", Error::Kind::type);
  const Term& given = call[2 + index];
  Term scales = element_count(given->shape) == 1 ? reshape(given, {1, 1}) : given;
  bool fits = scales->shape.size() == 2;
  for (int axis = 0; fits && axis < 2; ++axis) {
    const std::int64_t length = call[index]->shape[axis];
    const std::int64_t count = scales->shape[axis];
    fits = count == 1 || count == divide_up(length, scale_block) ||
           (count == length && axis == static_cast<int>(index));
  }
  require(fits, call, index, 2 + index,
          join("along each axis there must be one scale, or one for each 128, or one for each ",
               index == 0 ? "row" : "column"));
  return scales;
}

/// Whether they can be applied to the finished sums.
bool suit_epilogue(const Term& scales, const Term& x, int outer) {
  return !scales || (scales->shape[1 - outer] == 1 &&
                     (scales->shape[outer] == 1 || scales->shape[outer] == x->shape[outer]));
}

Term in_blocks(const Term& scales, const Term& x, int outer) {
  Dims shape = {divide_up(x->shape[0], scale_block), divide_up(x->shape[1], scale_block)};
  if (scales && scales->shape[outer] == x->shape[outer]) shape[outer] = x->shape[outer];
  return broadcast(scales ? scales : constant(1, DType::float32), shape);
}

Term scaled_matmul(OperatorCall& call) {
  const DType left = call.dtype;
  const DType right = call.dtype_of(1);
  const bool integers = left == DType::int8 && right == left;
  require(integers || (is_float8(left) && is_float8(right)), call, 0, 1,
          "both must be float8, or both int8", Error::Kind::type);
  require(call[0]->shape.size() == 2 && call[1]->shape.size() == 2 &&
              call[0]->shape[1] == call[1]->shape[0],
          call, 0, 1, "a must be (M, K), and b (K, N)");
  const Term a = as_operand(call[0], left);
  const Term b = as_operand(call[1], right);
  const Term down = scales_of(call, 0);
  const Term across = scales_of(call, 1);
  const bool whole = integers && !down && !across && !call[4];
  call.dtype = call.has(5) ? parse_dtype(std::get<std::string_view>(call.arguments[5]))
               : whole     ? DType::int32
                           : DType::float32;
  if (!is_real(call.dtype) && !(whole && call.dtype == DType::int32)) {
    throw_error(Error::Kind::type,
                "dtype must be a float, or int32 for int8 with no scales or bias, got ",
                call.dtype);
  }

  Term result;
  if (suit_epilogue(down, a, 0) && suit_epilogue(across, b, 1)) {
    // The tensor cores take one kind of fp8 at a time, and bfloat16 holds both.
    result = left == right
                 ? matmul(a, b, flag(call, 6) ? Precision::fast_fp8 : Precision::promoted_fp8)
                 : matmul(as_operand(a, DType::bfloat16), as_operand(b, DType::bfloat16), false);
    if (call.dtype == DType::int32) return result;
    result = convert(result, DType::float32);
    if (down) result = result * down;
    if (across) result = result * across;
  } else {
    require(!integers && left == right, call, 0, 1, "scales for blocks need operands of one float8",
            Error::Kind::type);
    result = block_scaled_product(a, b, in_blocks(down, a, 0), in_blocks(across, b, 1));
  }
  if (call[4]) {
    require(is_real(call.dtype_of(4)) && call[4]->shape == Dims{b->shape[1]}, call, 1, 4,
            "bias must have one float for each column of b");
    result = result + convert(call[4], DType::float32);
  }
  return convert(result, compute_type(call.dtype));
}

}  // namespace

Rows quantized_rows() {
  const Parameter values{"values", Role::own};
  const Parameter zeros{"zeros", Role::own, "None"};
  return {
      with_results(
          0,
          {"quantize",
           {{"weight"},
            {.name = "format", .role = Role::choice, .positional = true},
            {"group", Role::axis, "None"},
            {"zero_points", Role::flag, "False"}},
           typing::wide_floats,
           "",
           4,
           "The weight as \"int4\", \"int8\" or \"fp8\", with a scale for each group along a row.",
           quantize}),
      {"dequantize",
       {values, {"scales"}, zeros},
       typing::wide_floats,
       "",
       2,
       "(values - zeros) * scales: the weight that quantize's results stand for.",
       dequantize},
      {"quantized_linear",
       {{"x"}, values, {"scales", Role::follower}, zeros, {"bias", Role::follower, "None"}},
       typing::wide_floats,
       "",
       2,
       "linear with the weight dequantize(values, scales, zeros), which is not stored.",
       quantized_linear},
      {"scaled_matmul",
       {{"a"},
        {"b", Role::own},
        {"a_scales", Role::own, "None"},
        {"b_scales", Role::own, "None"},
        {"bias", Role::own, "None"},
        {"dtype", Role::dtype, "None"},
        {"fast", Role::flag, "False"}},
       typing::general,
       "",
       2,
       "(a * a_scales) @ (b * b_scales) + bias for float8 or int8, with scales for the whole, for "
       "rows and columns, or for blocks.",
       scaled_matmul},
  };
}

}  // namespace tilery::detail::graph
