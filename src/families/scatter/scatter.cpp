#include "families/scatter/scatter.hpp"

#include "graph/memory_order.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "plan/program_builder.hpp"

namespace tilery::detail {
namespace graph {
namespace {

IndexRule rule_of(const Attributes& attributes) {
  return {attributes[0], attributes[1], attributes[2]};
}

/// With an extent of 1 for each axis of `like` after the first.
Term along_rows(const Term& x, const Term& like) {
  return reshape(x, with_extent(Dims::filled(like->shape.size(), 1), 0, x->shape[0]));
}

/// The entry that each index names, which is out of range for a bad one.
Term entries_of(const Term& given, const IndexRule& rule) {
  const Term indices = convert(given, DType::int64);
  if (rule.low == 0) return indices;
  return select(less(indices, 0), indices + length(rule.high, DType::int64), indices);
}

/// The operands are the table, the source and the indices. The attributes are the rule, and a 1 if
/// the indices are distinct.
class ScatterFamily final : public Family {
 public:
  ScatterFamily() : Family("scatter", {.takes_epilogue = false, .updates_operand = true}) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    return {{operands[0]->shape, operands[1]->storage}};
  }

  [[nodiscard]] std::vector<Term> decompose(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const Term& table = operands[0];
    const Term names = equal(reshape(positions(table->shape[0]), {-1, 1}),
                             entries_of(operands[2], rule_of(attributes)));
    const Term last = reshape(
        reduce(Reduction::max, select(names, positions(operands[2]->shape[0]), -1), {1}), {-1});
    return {select(along_rows(less(last, 0), table), table, lookup(operands[1], last, 0))};
  }

  /// A row of the source gets its entry's cotangent if it was the one to prevail.
  [[nodiscard]] std::vector<Term> vjp(const Term& y,
                                      std::span<const Term> cotangents) const override {
    const Term& g = cotangents[0];
    const IndexRule silent{0, 0, y->shape[0]};
    const Term entries = entries_of(y->operands[2], rule_of(y->attributes));
    const Term rows = positions(entries->shape[0]);
    const Term winners =
        scatter(broadcast(constant(-1, DType::int64), {y->shape[0]}), rows, entries, 0, silent);
    return {
        select(along_rows(less(winners, 0), g), g, 0),
        select(along_rows(equal(lookup(winners, entries, 0), rows), g), lookup(g, entries, 0), 0),
        {}};
  }

  [[nodiscard]] Dims result_strides(const Dims& shape, const StridedArray& table) const override {
    return compact_strides_like(shape, {&table.strides, 1});
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& /*set*/) const override {
    return {evaluator::scatter_candidate(program)};
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& /*machine*/) const override {
    return {emitter::scatter_candidate(program)};
  }
};

}  // namespace

Term scatter(const Term& table, const Term& source, const Term& indices, int axis,
             const IndexRule& rule, bool distinct) {
  if (element_count(source->shape) == 0) return table;
  const int rank = table->shape.size();
  const Dims first = order_moving(rank, axis, 0);
  const DType dtype = table->storage == source->storage ? table->storage : table->type;
  Attributes attributes = {rule.label, rule.low, rule.high};
  if (distinct) attributes.push_back(1);
  const Term result =
      call(scatter_family(),
           {permute(table, first), permute(as_operand(source, dtype), first), indices},
           std::move(attributes))
          .front();
  return permute(result, order_moving(rank, 0, axis));
}

}  // namespace graph

const Family& scatter_family() {
  static const auto& family = *new graph::ScatterFamily;
  return family;
}

RowScatter::RowScatter(const Program& program)
    : indices(program.call->operands[1]),
      source(program.call->operands[0]),
      table(program.outputs[0].array),
      rule(graph::rule_of(program.call->attributes)),
      distinct(program.call->attributes.size() > 3) {
  StridedArray row = source;
  row.shape[0] = 1;
  const Program merged = copy_program({}, row, table);
  const auto adopt = [](StridedArray& array, const StridedArray& columns) {
    array.shape = graph::with_extent(graph::with_new_axis(columns.shape, 0), 0, array.shape[0]);
    array.strides =
        graph::with_extent(graph::with_new_axis(columns.strides, 0), 0, array.strides[0]);
    if (!columns.shape.empty()) return;
    array.shape.push_back(1);
    array.strides.push_back(0);
  };
  adopt(source, merged.inputs[0]);
  adopt(table, merged.outputs[0].array);
}

}  // namespace tilery::detail
