// Writes the kernel of attention, and the one that merges its parts.
#include "families/attention/cuda.hpp"

#include <algorithm>

#include "cuda/arithmetic.hpp"
#include "cuda/candidates.hpp"
#include "cuda/extra_axis.hpp"
#include "families/attention/cuda_parts.hpp"
#include "plan/program_builder.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

/// What split attention leaves in scratch memory, each of (parts, batch, heads, queries, value size
/// or 1).
struct Partials {
  StridedArray accumulators;
  StridedArray row_maxima;
  StridedArray row_sums;
  int64 bytes = 0;
};

Partials partials_of(const Program& program, int64 parts) {
  const DType type = program.steps[0].type;
  int64 used = 0;
  const auto reserve = [&](int64 width) {
    const Dims shape = {parts, program.shape[0], program.shape[1], program.shape[2], width};
    StridedArray array{type, shape, row_major_strides(shape), 16, in_scratch, used};
    if (width == 1) array.strides[4] = 0;
    used += round_up<int64>(element_count(shape), 4);
    return array;
  };
  return {reserve(program.shape[3]), reserve(1), reserve(1), used * size_of(type)};
}

Launch merge(const Program& program, int64 parts, const Machine& machine) {
  const Partials partials = partials_of(program, parts);
  ExtraAxis all(program, parts);
  const auto load = [&](const StridedArray& array) {
    return all.load(array.permuted({1, 2, 3, 4, 0}));
  };
  const int row_max = load(partials.row_maxima);
  // The maxima are in the units of the logits.
  const int rescale =
      all.apply(Attention(program).is_natural() ? Pointwise::exp : Pointwise::exp2,
                all.apply(Pointwise::sub, row_max, all.fold(Reduction::max, row_max)));
  const auto total = [&](const StridedArray& array) {
    return all.fold(Reduction::sum, all.apply(Pointwise::mul, load(array), rescale));
  };
  const int accumulator = total(partials.accumulators);
  const int row_sum = total(partials.row_sums);
  const int divisor =
      all.apply(Pointwise::maximum, row_sum, all.constant(1, program.steps[0].type));
  const int result = all.apply(Pointwise::div, accumulator, divisor);
  return helper_launch(std::move(all).with_epilogue(result), machine, partials.bytes);
}

GpuCode emit_attention(const Program& program, const AttentionTiling& tile,
                       const Machine& machine) {
  const Attention work(program);
  const auto by_query = arrays_by_query(work);
  AttentionWriter writer(work, tile, machine);
  const auto rows_view = [&](const std::string& name, bool writable) {
    const auto found = by_query.find(name);
    return writer.rows_view(
        name, found == by_query.end() ? std::nullopt : std::optional(found->second), writable);
  };
  writer.pipeline("q", *work.queries, true);
  writer.pipeline("k", *work.keys, false);
  writer.pipeline("v", *work.values, false);

  std::vector<std::string> targets;
  std::string ending = "lib::Normalize{}";
  if (tile.parts > 1) {
    const Partials parts = partials_of(program, tile.parts);
    targets = {writer.rows_view("accumulators", parts.accumulators, true),
               writer.rows_view("row_maxima", parts.row_maxima, true),
               writer.rows_view("row_sums", parts.row_sums, true)};
    ending = "lib::LeavePartial{}";
  } else {
    targets = {writer.target("y", program.outputs[0].array)};
    // The residual is read only beside the log-sum-exp.
    for (const char* name : {"lse", "residual"}) {
      if (by_query.contains(name)) targets.push_back(rows_view(name, true));
    }
  }
  const std::vector<std::string> parts = {writer.order(),
                                          writer.mask(),
                                          writer.scores(),
                                          ending,
                                          writer.dropout(),
                                          rows_view("sinks", false),
                                          writer.view("table", work.page_table)};
  const bool overlaps = machine.has_warpgroups_for(work.dtype()) && tile.rows >= 64;
  std::string call = join("lib::attention_of<", overlaps ? "true" : "false", ">(");
  for (const std::string& part : parts) call += "\n        " + part + ",";
  call.back() = ')';
  return std::move(writer).finish(entry_name(tile.schedule(), program), "kernels/attention",
                                  join(call, "(block, q, k, v, ", comma_separated(targets), ");"));
}

std::vector<Launch> launches_for(Program program, const AttentionTiling& tiling,
                                 const Machine& machine) {
  std::vector<Launch> all;
  int64 used = tiling.parts > 1 ? partials_of(program, tiling.parts).bytes : 0;
  StridedArray& queries = program.call.value().operands[0];
  if (!with_packed_heads(queries, tiling.packed_heads)) {
    const StridedArray copy{queries.dtype,
                            queries.shape,
                            row_major_strides(queries.shape),
                            16,
                            in_scratch,
                            used / size_of(queries.dtype)};
    used += round_up<int64>(copy.bytes(), 16);
    all.push_back(helper_launch(copy_program(program.name, queries, copy), machine, used));
    queries = copy;
  }
  all.push_back(launch_of(emit_attention(program, tiling, machine), program, tiling.schedule(),
                          tiling.configuration()));
  if (tiling.parts > 1) all.push_back(merge(program, tiling.parts, machine));
  return all;
}

}  // namespace

std::vector<Candidate> attention_candidates(const Program& program, const Machine& machine) {
  std::vector<Candidate> candidates;
  for (const AttentionTiling& tiling : attention_tilings(program, machine)) {
    const auto launches = [=] { return launches_for(program, tiling, machine); };
    candidates.push_back({tiling.schedule(), tiling.configuration(), launches});
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
