#include "cuda/contraction/attention.hpp"

#include <algorithm>

#include "cuda/arithmetic.hpp"
#include "cuda/contraction/reductions.hpp"
#include "cuda/contraction/repack.hpp"
#include "graph/index_map.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr AttentionTiling shapes[] = {{128, 128, 256}, {128, 64, 256}, {64, 64, 128}, {64, 32, 128},
                                      {32, 32, 128},   {16, 16, 128},  {16, 8, 128}};

/// A tile's width for a head's size.
int padded(const Factor& factor) {
  const auto size = static_cast<int>(factor.shape[3]);
  return size <= 32 ? 32 : round_up(size, 64);
}

Factor output_of(const Program& program) {
  const Operand& y = program.outputs[0].operand;
  return {y.dtype, y.buffer, y.offset, y.alignment, program.kept, y.kept};
}

/// An array that ends in (heads, queries, size), with the queries of `count` heads as one axis.
std::optional<Factor> with_packed_heads(Factor array, int64 count) {
  const int head = array.shape.size() - 3;
  if (count == 1) return array;
  if (array.shape[head + 1] == 1) array.strides[head + 1] = array.strides[head];
  if (array.strides[head] != array.shape[head + 1] * array.strides[head + 1]) return std::nullopt;
  array.shape[head] /= count;
  array.shape[head + 1] *= count;
  array.strides[head] *= count;
  return array;
}

bool fits(const Attention& work, const AttentionTiling& tile, const Machine& machine, int stages) {
  const DType dtype = work.queries.dtype;
  const int elements =
      (tile.rows + tile.keys) * padded(work.keys) + tile.keys * padded(work.values);
  const int sums = tile.rows * (tile.keys * 3 / 2 + padded(work.values)) / tile.threads;
  const int registers = machine.has_warpgroups_for(dtype) ? 180 : tile.threads > 128 ? 100 : 160;
  return machine.stages(elements * size_of(dtype), machine.has_warpgroups_for(dtype)) >= stages &&
         sums * (dtype == DType::float64 ? 2 : 1) <= registers;
}

/// The most heads of a group whose queries fill one tile together.
int64 heads_in(int rows, int64 group, int64 queries) {
  int64 heads = std::clamp<int64>(rows / queries, 1, group);
  while (group % heads != 0) --heads;
  return heads;
}

/// Counts in a lone block's steps through a tile of keys, of a little under a microsecond. `bytes`
/// are the results of one part.
double time_of(const AttentionTiling& tile, int64 tiles, int64 steps, int64 bytes, int blocks) {
  constexpr double start = 3;
  constexpr double merge = 8;
  // With few queries, half of the multiprocessors already keep memory busy.
  const double crowding = (tile.rows <= 64 ? 2.0 : 1.0) / blocks;
  const auto wave = [&](int64 active) {
    const double pace = std::max(1.0, crowding * static_cast<double>(active));
    return active == 0 ? 0 : start + pace * static_cast<double>(divide_up(steps, tile.parts));
  };
  const int64 full = tiles * tile.parts / blocks;
  return static_cast<double>(full) * wave(blocks) + wave(tiles * tile.parts % blocks) +
         (tile.parts > 1 ? merge + static_cast<double>(tile.parts * bytes) / 1e6 : 0);
}

}  // namespace

std::string AttentionTiling::configuration() const {
  return join(rows, " queries, ", keys, " keys, ", threads, " threads",
              packed_heads > 1 ? ", heads stacked" : "",
              parts > 1 ? join(", ", parts, " parts") : "");
}

std::vector<AttentionTiling> attention_tilings(const Program& program, const Machine& machine) {
  const auto& work = std::get<Attention>(program.contraction.value());
  const int64 group = program.kept[1] / work.keys.shape[1];
  const int64 queries = program.kept[2];
  const bool packs =
      with_packed_heads(work.queries, group) && with_packed_heads(output_of(program), group);
  const int64 bytes = element_count(program.kept) / program.kept[3] * (program.kept[3] + 2) *
                      size_of(program.steps[0].type);
  std::vector<AttentionTiling> found;
  const auto consider = [&](AttentionTiling tile) {
    tile.packed_heads = packs ? heads_in(tile.rows, group, queries) : 1;
    const int64 tiles = program.kept[0] * program.kept[1] / tile.packed_heads *
                        divide_up<int64>(queries, tile.rows);
    const int blocks = machine.multiprocessors;
    const int64 steps = work.keys.shape[2] / tile.keys;
    const auto time = [&](const AttentionTiling& t) {
      return time_of(t, tiles, steps, bytes, blocks);
    };
    const int64 most = std::min({int64{blocks}, spare_bytes / bytes, steps / 2});
    AttentionTiling split = tile;
    for (AttentionTiling next = tile; ++next.parts <= most;) {
      if (split.parts == 1 || time(next) < time(split)) split = next;
    }
    const bool gains = time(split) < time(tile);
    if (gains) found.push_back(split);
    found.push_back(tile);
    if (!gains && split.parts > 1 && tiles < blocks) found.push_back(split);
  };
  const auto usable = [&](const AttentionTiling& tile, int stages) {
    const bool half_empty = tile.rows > 64 && queries * (packs ? group : 1) <= 64;
    return !half_empty && fits(work, tile, machine, stages);
  };
  // One stage of a tile that the warps share by rows beats two of one that they do not.
  for (const AttentionTiling& tile : shapes) {
    if (found.size() < 3 && usable(tile, tile.keys > 32 ? 2 : 1)) consider(tile);
  }
  if (found.empty()) consider(shapes[std::size(shapes) - 1]);
  return found;
}

PipelineKernel emit_attention(const Program& program, const AttentionTiling& tile,
                              const Machine& machine) {
  const auto& work = std::get<Attention>(program.contraction.value());
  PipelineWriter writer(machine);
  Parameters& parameters = writer.parameters();
  const auto extents = [&](const std::string& name, const Factor& array) {
    std::vector<std::string> all;
    for (const int64 extent : array.shape) {
      all.push_back(parameters.integer(join(name, "_extent", all.size()), extent));
    }
    return all;
  };
  const Factor queries = with_packed_heads(work.queries, tile.packed_heads).value();
  const auto add = [&](const std::string& name, const Factor& array, int rows, const char* size) {
    std::vector<std::string> lengths = extents(name, array);
    // Under one name, the compiler sees that the queries and the keys are equally wide.
    lengths[3] = parameters.integer(size, array.shape[3]);
    writer.add_array(name, array, lengths, rows, padded(array), Traffic::load);
  };
  add("q", queries, tile.rows, "size");
  add("k", work.keys, tile.keys, "size");
  add("v", work.values, tile.keys, "value_size");

  std::string stores;
  const auto store = [&](const std::string& name, const Factor& whole, const std::string& value) {
    const Factor array = with_packed_heads(whole, tile.packed_heads).value();
    const std::vector<std::string> lengths = extents(name, array);
    auto target = writer.tma_store(name, array, lengths, tile.rows, padded(work.values));
    if (!target) target = writer.view(name, writer.pointer(name, array, true), array, lengths);
    stores += join("        block.store(", *target, ", ", value, tile.parts > 1 ? ", at.part" : "",
                   ", at.batch, at.head, at.tile, 0);\n");
  };
  if (tile.parts == 1) {
    const Factor y = output_of(program);
    const std::string result = "normalized(accumulator, row_sum)";
    store("y", y, y.dtype == DType::boolean ? "cast<bool>(" + result + ")" : result);
  } else {
    const AttentionParts parts = attention_parts(program, tile.parts);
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
      parameters.integer("queries", program.kept[2]),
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
  return std::move(writer).finish(program.name, {"kernels/attention"}, body, tile.threads,
                                  paired ? divide_up<int64>(count, 2) : count);
}

}  // namespace tilery::detail::emitter
