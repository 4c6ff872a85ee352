// Writes the kernel of attention, and the one that merges its parts.
#include "families/attention/cuda.hpp"

#include <algorithm>

#include "cuda/arithmetic.hpp"
#include "cuda/candidates.hpp"
#include "cuda/extra_axis.hpp"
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
  const int rescale = all.apply(
      Pointwise::exp2, all.apply(Pointwise::sub, row_max, all.fold(Reduction::max, row_max)));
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
  PipelineWriter writer(machine);
  Parameters& parameters = writer.parameters();
  const auto extents = [&](const std::string& name, const StridedArray& array) {
    std::vector<std::string> all;
    for (const int64 extent : array.shape) {
      all.push_back(parameters.integer(join(name, "_extent", all.size()), extent));
    }
    return all;
  };
  const StridedArray queries = with_packed_heads(work.queries, tile.packed_heads).value();
  const auto add = [&](const std::string& name, const StridedArray& array, int rows,
                       const char* size) {
    std::vector<std::string> lengths = extents(name, array);
    // Under one name, the compiler sees that the queries and the keys are equally wide.
    lengths[3] = parameters.integer(size, array.shape[3]);
    writer.add_array(name, array, lengths, rows, padded(array), Traffic::load);
  };
  add("q", queries, tile.rows, "size");
  add("k", work.keys, tile.keys, "size");
  add("v", work.values, tile.keys, "value_size");

  std::string stores;
  const auto store = [&](const std::string& name, const StridedArray& whole,
                         const std::string& value) {
    const StridedArray array = with_packed_heads(whole, tile.packed_heads).value();
    const std::vector<std::string> lengths = extents(name, array);
    auto target = writer.tma_store(name, array, lengths, tile.rows, padded(work.values));
    if (!target) target = writer.view(name, writer.pointer(name, array, true), array, lengths);
    stores += join("        block.store(", *target, ", ", value, tile.parts > 1 ? ", at.part" : "",
                   ", at.batch, at.head, at.tile, 0);\n");
  };
  if (tile.parts == 1) {
    const StridedArray y = program.outputs[0].array;
    const std::string result = "normalized(accumulator, row_sum)";
    store("y", y, y.dtype == DType::boolean ? "cast<bool>(" + result + ")" : result);
  } else {
    const Partials parts = partials_of(program, tile.parts);
    store("accumulators", parts.accumulators, "accumulator");
    store("row_maxima", parts.row_maxima, "row_max");
    store("row_sums", parts.row_sums, "row_sum");
  }

  std::string length = "p.k_extent2";
  if (work.key_lengths) {
    const std::string data = writer.pointer("lengths", *work.key_lengths);
    length = join("least(greatest<int64>(", data, "[at.batch * ",
                  parameters.integer("lengths_stride", work.key_lengths->strides[0]), "], 0), ",
                  length, ")");
  }
  const int64 tiles = divide_up<int64>(queries.shape[2], tile.rows);
  const int64 count = queries.shape[0] * queries.shape[1] * tiles * tile.parts;
  const bool paired = work.causal && tiles > 1 && count > machine.multiprocessors;
  const std::vector<std::string> order = {
      parameters.integer("count", count),
      parameters.divisor("heads", queries.shape[1]),
      parameters.divisor("tiles", tiles),
      parameters.divisor("parts", tile.parts),
      parameters.divisor("group", queries.shape[1] / work.keys.shape[1]),
      parameters.integer("queries", program.shape[2]),
      parameters.integer("paired", paired ? 1 : 0)};
  const std::string body =
      join("[&](auto block, const auto& q, const auto& k, const auto& v) {\n",
           "    const AttentionOrder order{", comma_separated(order), "};\n",
           "    for_each_assignment(block, order, [&](const Assignment& at) {\n",
           "      const auto finish = [&](const auto& accumulator, const auto& row_max, const "
           "auto& row_sum) {\n",
           stores, "      };\n      attend<", work.causal ? "true" : "false",
           machine.has_warpgroups_for(queries.dtype) && tile.rows >= 64 ? ", true" : ", false",
           ">(block, q, k, v, order, at, ", length, ", ",
           parameters.scalar(work.scale, program.steps[0].type), ", finish);\n    });\n  }");
  return std::move(writer).finish(entry_name(tile.schedule(), program), {"kernels/attention"}, body,
                                  tile.threads, paired ? divide_up<int64>(count, 2) : count);
}

}  // namespace

std::vector<Candidate> attention_candidates(const Program& program, const Machine& machine) {
  std::vector<Candidate> candidates;
  for (const AttentionTiling& tiling : attention_tilings(program, machine)) {
    const auto launches = [=] {
      std::vector<Launch> both = {launch_of(emit_attention(program, tiling, machine), program,
                                            tiling.schedule(), tiling.configuration())};
      if (tiling.parts > 1) both.push_back(merge(program, tiling.parts, machine));
      return both;
    };
    candidates.push_back({tiling.schedule(), tiling.configuration(), launches});
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
