// Builds arithmetic nodes. Rows of no or one element are folded here, so no kernel meets them.
#include "graph/terms.hpp"

#include <algorithm>

#include "graph/promotion.hpp"
#include "graph/views.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

using Kind = Operation::Kind;

Term number(Kind kind, Scalar value, DType type) {
  return Term(Node({.kind = kind, .type = type, .storage = type, .value = value}));
}

/// Whether the result fits every dtype that the operands fit.
bool is_closed(Pointwise primitive, DType type) {
  using enum Pointwise;
  constexpr std::array always = {maximum, minimum, clamp_min, clamp_max,
                                 bit_and, bit_or,  bit_xor,   select};
  constexpr std::array on_floats = {neg, abs, sign, floor, ceil, round, trunc};
  return std::ranges::count(always, primitive) != 0 ||
         (is_real(type) && std::ranges::count(on_floats, primitive) != 0);
}

/// The dtype that all of `values` are known to fit, or else `type`. Zero fits any.
DType common_storage(std::span<const TermOrConstant> values, DType type) {
  std::optional<DType> common;
  for (const auto& [term, number] : values) {
    if (!term && number == 0) continue;
    if (!term || common.value_or(term->storage) != term->storage) return type;
    common = term->storage;
  }
  return common.value_or(type);
}

}  // namespace

Term input(std::int64_t trace, int slot, const Dims& shape, DType dtype) {
  return Term(Node({.kind = Kind::input,
                    .type = compute_type(dtype),
                    .storage = dtype,
                    .shape = shape,
                    .trace = trace,
                    .slot = slot}));
}

Term number_argument(std::int64_t trace, int slot, DType dtype) {
  const DType type = compute_type(dtype);
  return Term(
      Node({.kind = Kind::scalar, .type = type, .storage = type, .trace = trace, .slot = slot}));
}

Term literal(Scalar value) {
  return number(Kind::scalar, value, compute_type(widest(value.kind())));
}

Term constant(Scalar value, DType type) {
  return number(Kind::constant, is_real(type) ? Scalar(value.real()) : Scalar(value.integer()),
                type);
}

Term zeros(const Dims& shape, DType type) { return broadcast(constant(0, type), shape); }

Term length(std::int64_t extent, DType type) { return number(Kind::length, extent, type); }

Term positions(std::int64_t extent) {
  constexpr DType type = DType::int64;
  if (extent <= 1) return broadcast(constant(0, type), {extent});
  return Term(Node({.kind = Kind::position, .type = type, .storage = type, .shape = {extent}}));
}

Term cast(const Term& x, DType dtype) {
  if (x->storage == dtype) return x;
  return Term(Node(
      {.kind = Kind::cast, .type = compute_type(dtype), .storage = dtype, .shape = x->shape}, {x}));
}

Term bitcast(const Term& x, DType from, DType to) {
  if (from == to) return cast(x, to);
  return Term(
      Node({.kind = Kind::bitcast, .type = compute_type(to), .storage = to, .shape = x->shape},
           {cast(x, from)}));
}

Term checked(const Term& indices, const IndexRule& rule) {
  return Term(Node({.kind = Kind::check,
                    .type = indices->type,
                    .storage = indices->storage,
                    .shape = indices->shape,
                    .attributes = {rule.label, rule.low, rule.high}},
                   {indices}));
}

Term convert(const Term& x, DType type) {
  if (x->type == type) return x;
  if (x->kind != Kind::scalar) return cast(x, type);
  Operation retyped = *x;
  retyped.type = retyped.storage = type;
  return Term(Node(std::move(retyped)));
}

Term pointwise(Pointwise primitive, std::initializer_list<TermOrConstant> operands) {
  Operation operation{.kind = Kind::pointwise, .pointwise = primitive};
  const TermOrConstant* values = operands.begin() + (primitive == Pointwise::select ? 1 : 0);
  for (const TermOrConstant& operand : operands) {
    if (!operand.term) continue;
    operation.shape = broadcast_shapes(operation.shape, operand.term->shape);
    if (&operand >= values) operation.type = operand.term->type;
  }
  std::vector<Term> terms;
  for (const TermOrConstant& operand : operands) {
    const Term term = operand.term ? operand.term : constant(operand.number, operation.type);
    terms.push_back(broadcast(term, operation.shape));
  }
  operation.storage = operation.type;
  if (facts_of(primitive).result == PointwiseFacts::Result::truth) {
    operation.type = DType::int32;
    operation.storage = DType::boolean;
  } else if (is_closed(primitive, operation.type)) {
    operation.storage = common_storage({values, operands.end()}, operation.type);
  }
  return Term(Node(std::move(operation), std::move(terms)));
}

Term truth(const Term& x) { return x->storage == DType::boolean ? x : not_equal(x, 0); }

Term gated(const Term& x, const Term& open) {
  Node gate({.kind = Kind::gate, .type = x->type, .storage = x->storage, .shape = x->shape}, {x});
  if (open) gate.operands.push_back(broadcast(open, x->shape));
  return Term(std::move(gate));
}

std::int64_t row_length(const Dims& shape, const Dims& axes) {
  std::int64_t count = 1;
  for (const std::int64_t axis : axes) count *= shape[static_cast<int>(axis)];
  return count;
}

Term reduce(Reduction reduction, const Term& x, const Dims& axes, std::optional<Scalar> identity) {
  const bool indexes = reduction >= Reduction::argmax;
  const bool selects = reduction == Reduction::max || reduction == Reduction::min;
  const DType type = indexes ? DType::int64 : x->type;
  Dims shape = x->shape;
  for (const std::int64_t axis : axes) shape[static_cast<int>(axis)] = 1;

  const std::int64_t count = row_length(x->shape, axes);
  if (count == 1) return indexes ? broadcast(constant(0, type), shape) : x;
  if (count == 0) {
    if (!indexes && !selects) identity = reduction == Reduction::prod ? 1 : 0;
    if (identity) return broadcast(constant(*identity, type), shape);
    throw_error(Error::Kind::value, "a reduction with no identity needs at least one element, ",
                "got axes ", axes, " of shape ", x->shape);
  }
  return Term(Node({.kind = Kind::reduce,
                    .type = type,
                    .storage = selects ? x->storage : type,
                    .shape = shape,
                    .reduction = reduction},
                   {x}));
}

Term scan(Reduction reduction, const Term& x, int axis) {
  if (x->shape.empty() || x->shape[axis] <= 1) return x;
  return Term(Node({.kind = Kind::scan,
                    .type = x->type,
                    .storage = x->type,
                    .shape = x->shape,
                    .axis = axis,
                    .reduction = reduction},
                   {x}));
}

}  // namespace tilery::detail::graph
