// Lookups, and the scatter-add that is their transpose.
#include <algorithm>

#include "cpu/routines.hpp"
#include "families/scatter/scatter.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail {
namespace graph {
namespace {

using Kind = Operation::Kind;

/// `indices` has the result's shape, and `map` takes that onto the table's other axes.
Term looked_up(const Term& table, const Term& indices, int axis, IndexMap map) {
  if (table->shape[axis] == 0) {
    // Every index is bad, and is still read so that it is reported.
    const Term missing = constant(is_real(table->type) ? nan : 0, table->type);
    return select(less(indices, 0), missing, missing);
  }
  return Term(Node({.kind = Kind::lookup,
                    .type = table->type,
                    .storage = table->storage,
                    .shape = indices->shape,
                    .axis = axis,
                    .map = std::move(map),
                    .family = &scatter_add_family()},
                   {table, indices}));
}

/// Whether whole slices of the table are looked up, each by one index.
bool takes_slices(const Term& y) {
  const Term& indices = y->operands[1];
  const Dims& table = y->operands[0]->shape;
  for (int axis = 0; axis < y->shape.size(); ++axis) {
    if (!y->map.moves[axis].moves()) continue;
    const bool repeats = indices->kind == Kind::view && !indices->map.moves[axis].moves();
    if (!repeats || y->shape[axis] != table[y->map.moves[axis].axis]) return false;
  }
  return true;
}

/// The scatter takes a matrix, so the looked-up axes go first and all the others become its
/// columns.
Term table_vjp(const Term& y, const Term& g) {
  const Dims& table = y->operands[0]->shape;
  Term indices = y->operands[1];
  if (element_count(y->shape) == 0) return zeros(table, g->type);
  if (!takes_slices(y)) {
    const Term offsets = reshape(flat_offsets(table, indices, y->axis), {-1});
    return reshape(scatter_add(reshape(g, {-1, 1}), offsets, element_count(table)), table);
  }
  Dims order = every_axis(y->shape.size());
  std::ranges::stable_partition(order,
                                [&](std::int64_t axis) { return !y->map.moves[axis].moves(); });
  for (int axis = 0; axis < y->shape.size(); ++axis) {
    if (y->map.moves[axis].moves()) indices = slice(indices, axis, 0, 1, 1);
  }
  const std::int64_t count = element_count(indices->shape);
  const Term sums = scatter_add(reshape(permute(g, order), {count, -1}), reshape(indices, {count}),
                                table[y->axis]);
  const Dims moved = StridedArray{.shape = table, .strides = table}
                         .permuted(order_moving(table.size(), y->axis, 0))
                         .shape;
  return permute(reshape(sums, moved), order_moving(table.size(), 0, y->axis));
}

/// Each row's share of `g`, the cotangent of its entry in `y`, by the rules of the reductions.
Term weighted(const Term& y, const Term& indices, const Term& g) {
  const Term& rows = y->operands[1];
  const Reduction reduction = scatter_reduction(y->attributes);
  const auto over_entry = [&](const Term& x, Reduction by = Reduction::sum) {
    return lookup(scatter_add(x, indices, y->shape[0], by), indices, 0);
  };
  if (reduction == Reduction::sum) return g;
  if (reduction != Reduction::prod) {
    const Term tied = equal(rows, lookup(y, indices, 0));
    return select(tied, g / convert(over_entry(tied), g->type), 0);
  }
  const Term zero = equal(rows, 0);
  const Term nonzero = select(zero, 1, rows);
  return select(equal(over_entry(zero), zero), g * over_entry(nonzero, reduction) / nonzero, 0);
}

class ScatterAddFamily final : public Family {
 public:
  ScatterAddFamily() : Family("scatter add", {}) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    return {{{attributes[0], operands[1]->shape[1]}, operands[1]->type}};
  }

  [[nodiscard]] std::vector<Term> decompose(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const Term names = equal(reshape(positions(attributes[0]), {attributes[0], 1, 1}),
                             reshape(convert(operands[0], DType::int64), {-1, 1}));
    const Term& rows = operands[1];
    const Reduction reduction = scatter_reduction(attributes);
    // The opposite extreme of all the rows changes no maximum or minimum.
    const Reduction opposite = reduction == Reduction::max ? Reduction::min : Reduction::max;
    const Term idle = reduction < Reduction::max
                          ? constant(reduction == Reduction::prod ? 1 : 0, rows->type)
                          : reduce(opposite, select(equal(rows, rows), rows, 0), {0});
    const Term joined = reduce(reduction, select(names, rows, idle), {1});
    return {reshape(select(reduce(Reduction::max, names, {1}), joined, 0),
                    results(operands, attributes)[0].shape)};
  }

  /// Of a lookup too, whose node points here.
  [[nodiscard]] std::vector<Term> vjp(const Term& y,
                                      std::span<const Term> cotangents) const override {
    if (y->kind == Kind::lookup) return {table_vjp(y, cotangents[0]), {}};
    const Term indices = convert(y->operands[0], DType::int64);
    const Term named =
        bit_and(less_equal(0, indices), less(indices, length(y->shape[0], DType::int64)));
    const Term each = weighted(y, indices, lookup(cotangents[0], indices, 0));
    return {{}, select(reshape(named, {-1, 1}), each, 0)};
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    return {evaluator::scatter_add_candidate(program, *set.routines)};
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return {emitter::scatter_add_candidate(program, machine)};
  }
};

}  // namespace

Term lookup(const Term& table, const Term& indices, int axis) {
  if (table->shape.empty()) return lookup(reshape(table, {1}), indices, 0);
  IndexMap map = IndexMap::identity(table->shape);
  map.moves.insert(map.moves.erase(map.moves.begin() + axis), indices->shape.size(),
                   IndexMap::Move{});
  Dims shape;
  Dims aligned = indices->shape;
  for (int other = 0; other < table->shape.size(); ++other) {
    if (other > axis) aligned.push_back(1);
    for (const std::int64_t extent : other == axis ? indices->shape : Dims{table->shape[other]}) {
      shape.push_back(extent);
    }
  }
  return looked_up(table, broadcast(reshape(indices, aligned), shape), axis, std::move(map));
}

Term gather(const Term& table, const Term& indices, int axis) {
  Term used = table;
  for (int other = 0; other < table->shape.size(); ++other) {
    if (other != axis) used = slice(used, other, 0, indices->shape[other], 1);
  }
  IndexMap map = IndexMap::identity(used->shape);
  map.moves[axis] = {};
  return looked_up(used, indices, axis, std::move(map));
}

Term scatter_add(const Term& rows, const Term& indices, std::int64_t entries, Reduction reduction) {
  Attributes attributes = {entries};
  if (reduction != Reduction::sum) attributes.push_back(static_cast<std::int64_t>(reduction));
  return sum_of_products(scatter_add_family(), {indices, rows}, std::move(attributes));
}

Term flat_offsets(const Dims& shape, const Term& indices, int axis) {
  const Dims strides = row_major_strides(shape);
  Term offsets = indices * length(strides[axis], DType::int64);
  for (int other = 0; other < shape.size(); ++other) {
    if (other == axis) continue;
    offsets =
        offsets + positions_along(indices->shape, other) * length(strides[other], DType::int64);
  }
  return select(bit_and(less_equal(0, indices), less(indices, length(shape[axis], DType::int64))),
                offsets, -1);
}

}  // namespace graph

const Family& scatter_add_family() {
  static const auto& family = *new graph::ScatterAddFamily;
  return family;
}

}  // namespace tilery::detail
