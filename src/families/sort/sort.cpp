#include "families/sort/sort.hpp"

#include <tilery/kernels/sort_keys.hpp>

#include "families/scatter/scatter.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail {
namespace graph {
namespace {

/// Both families read whole rows, and write their results straight to memory.
class RowFamily : public Family {
 public:
  explicit RowFamily(std::string name) : Family(std::move(name), {.takes_epilogue = false}) {}

  [[nodiscard]] std::optional<Dims> better_strides(std::span<const StridedArray> operands,
                                                   std::size_t index) const override {
    const StridedArray& x = operands[index];
    if (x.shape.size() < 2 || x.strides[1] == 1) return std::nullopt;
    return row_major_strides(x.shape);
  }
};

/// The attributes are the count, and whether the order descends.
class SortFamily final : public RowFamily {
 public:
  SortFamily() : RowFamily("sort") {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const Dims shape = {operands[0]->shape[0], attributes[0]};
    return {{shape, operands[0]->storage}, {shape, DType::int64}};
  }

  [[nodiscard]] std::vector<Term> vjp(const Term& y,
                                      std::span<const Term> cotangents) const override {
    const Dims& shape = y->operands[0]->shape;
    const std::int64_t size = element_count(shape);
    const Term offsets = reshape(flat_offsets(shape, result_of(y, 1), 1), {-1});
    const Term g = reshape(cotangents[0], {-1});
    return {reshape(
        scatter(cast(zeros({size}, g->type), g->storage), g, offsets, 0, {0, 0, size}, true),
        shape)};
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& /*set*/) const override {
    return {evaluator::sort_candidate(program)};
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return emitter::sort_candidates(program, machine);
  }
};

class NucleusFamily final : public RowFamily {
 public:
  NucleusFamily() : RowFamily("nucleus") {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    return {{{operands[0]->shape[0]}, DType::int64}};
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& /*set*/) const override {
    return {evaluator::nucleus_candidate(program)};
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return {emitter::nucleus_candidate(program, machine)};
  }
};

}  // namespace

std::array<Term, 2> sorted(const Term& x, int axis, std::int64_t count, bool descending) {
  if (x->shape.empty()) return {x, constant(0, DType::int64)};
  if (x->shape[axis] == 1 || count == 0 || element_count(x->shape) == 0) {
    const Term values = slice(x, axis, 0, count, 1);
    return {values, zeros(values->shape, DType::int64)};
  }
  const int last = x->shape.size() - 1;
  const Term lines = permute(x->storage == DType::boolean ? cast(x, DType::uint8) : x,
                             order_moving(last + 1, axis, last));
  const std::vector<Term> made =
      call(sort_family(), {reshape(lines, {-1, x->shape[axis]})}, {count, descending ? 1 : 0});
  const auto restored = [&](const Term& result) {
    return permute(reshape(result, with_extent(lines->shape, last, count)),
                   order_moving(last + 1, last, axis));
  };
  return {restored(made[0]), restored(made[1])};
}

bool are_sorted_positions(Term indices) {
  using Kind = Operation::Kind;
  const auto keeps_rows = [](const Term& x) {
    if (x->kind != Kind::reshape) return x->kind == Kind::applied || x->kind == Kind::gate;
    const Dims& before = x->operands[0]->shape;
    return !x->shape.empty() && !before.empty() && x->shape.back() == before.back();
  };
  while (keeps_rows(indices)) indices = Term(indices->operands[0]);
  return indices->kind == Kind::result && indices->operands[0]->family == &sort_family();
}

Term nucleus(const Term& weights, const Term& scores, const Term& limits) {
  return call(nucleus_family(), {detached(weights), detached(scores), detached(limits)}).front();
}

}  // namespace graph

const Family& sort_family() {
  static const auto& family = *new graph::SortFamily;
  return family;
}

const Family& nucleus_family() {
  static const auto& family = *new graph::NucleusFamily;
  return family;
}

RowSort::RowSort(const Program& program)
    : x(program.call->operands[0]),
      values(program.outputs[0].array),
      indices(program.call->results.empty() ? std::nullopt : program.call->results[0]),
      descending(program.call->attributes[1] != 0) {}

bool RowSort::packs() const {
  // A GPU's last tiles reach beyond the row, by less than its length and a tile.
  return size_of(x.dtype) <= 4 && x.shape[1] < tilery::kernels::PackedKey<>::nowhere / 4;
}

}  // namespace tilery::detail
