// Chooses the tiles of attention.
#include <algorithm>
#include <ranges>

#include "families/attention/cuda_parts.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr AttentionTiling shapes[] = {{192, 128, 384}, {128, 128, 256}, {128, 64, 256},
                                      {64, 128, 128},  {64, 64, 128},   {64, 32, 128},
                                      {32, 32, 128},   {16, 16, 128},   {16, 8, 128}};

bool fits(const Attention& work, const AttentionTiling& tile, Machine machine, int stages) {
  const DType dtype = work.dtype();
  const bool warpgroups = machine.has_warpgroups_for(dtype);
  const int query_bytes = tile.rows * padded(*work.keys) * size_of(dtype);
  const int key_bytes = tile.keys * (padded(*work.keys) + padded(*work.values)) * size_of(dtype);
  machine.shared_bytes -= tile.held_stages * query_bytes;
  // A bias and random bits each take registers beside the scores.
  const int halves = work.is_natural() || work.dropout ? 4 : 3;
  const int sums = tile.rows * (tile.keys * halves / 2 + padded(*work.values)) / tile.threads;
  const int registers = warpgroups           ? (tile.threads > 256 ? 128 : 180)
                        : tile.threads > 128 ? 100
                                             : 160;
  return stages_that_fit(machine, key_bytes + (tile.held_stages > 0 ? 0 : query_bytes),
                         warpgroups) >= stages &&
         sums * (dtype == DType::float64 ? 2 : 1) <= registers;
}

/// Whether a tile that is larger than usual is of use.
bool is_worth_its_size(const Attention& work, const AttentionTiling& tile) {
  // The producers find a page in the same time for a long tile as for a short one.
  if (tile.rows == 64 && tile.keys == 128) return work.page_table.has_value();
  if (tile.rows <= 128) return true;
  // With small heads the softmax takes longer than the products, and a third warpgroup hides that.
  const int64 queries = work.queries->shape[2];
  return !work.needs_aligned_tiles() && work.window == 0 && !work.query_intervals &&
         (queries >= 2048 || (!work.causal && round_up<int64>(queries, tile.rows) <=
                                                  round_up<int64>(queries, 128) * 13 / 12));
}

/// The most heads of a group whose queries fill one tile together.
int64 heads_in(int rows, int64 group, int64 queries) {
  int64 heads = std::clamp<int64>(rows / queries, 1, group);
  while (group % heads != 0) --heads;
  return heads;
}

/// Up to this many are copied, if that lets their heads share a tile.
constexpr int64 few_queries = 16;

bool may_pack_heads(const Attention& work) {
  const auto packs = [&](const StridedArray& x) {
    return with_packed_heads(x, work.group()).has_value();
  };
  return !work.dropout && !work.function && !work.query_intervals &&
         (!work.squares || work.squares->shape[1] == 1) &&
         (packs(*work.queries) || work.queries->shape[2] <= few_queries) &&
         std::ranges::all_of(std::views::values(arrays_by_query(work)), packs);
}

int64 tiles_of(const Attention& work, const AttentionTiling& tile) {
  const Dims& shape = work.queries->shape;
  return shape[0] * shape[1] / tile.packed_heads * divide_up<int64>(shape[2], tile.rows);
}

/// Counts in a lone block's steps through a tile of keys, of a little under a microsecond. `bytes`
/// are the results of one part.
double time_of(const Attention& work, const AttentionTiling& tile, int64 bytes, int blocks) {
  constexpr double start = 3;
  constexpr double merge = 8;
  const int64 tiles = tiles_of(work, tile);
  const int64 steps = work.capacity() / tile.keys;
  // With few queries, half of the multiprocessors already keep memory busy, if TMA reads for them.
  const double crowding = (tile.rows <= 64 && !work.page_table ? 2.0 : 1.0) / blocks;
  const auto wave = [&](int64 active) {
    const double pace = std::max(1.0, crowding * static_cast<double>(active));
    return active == 0 ? 0 : start + pace * static_cast<double>(divide_up(steps, tile.parts));
  };
  const int64 full = tiles * tile.parts / blocks;
  return static_cast<double>(full) * wave(blocks) + wave(tiles * tile.parts % blocks) +
         (tile.parts > 1 ? merge + static_cast<double>(tile.parts * bytes) / 1e6 : 0);
}

}  // namespace

int padded(const StridedArray& array) {
  const auto size = static_cast<int>(array.shape.back());
  return size <= 32 ? 32 : round_up(size, 64);
}

std::optional<StridedArray> with_packed_heads(StridedArray array, int64 count) {
  const int head = array.shape.size() - 3;
  if (count == 1) return array;
  if (array.shape[head + 1] == 1) array.strides[head + 1] = array.strides[head];
  if (array.strides[head] != array.shape[head + 1] * array.strides[head + 1]) return std::nullopt;
  array.shape[head] /= count;
  array.shape[head + 1] *= count;
  array.strides[head] *= count;
  return array;
}

std::string AttentionTiling::configuration() const {
  return join(rows, " queries, ", keys, " keys, ", threads, " threads",
              packed_heads > 1 ? ", heads stacked" : "",
              parts > 1 ? join(", ", parts, " parts") : "");
}

std::vector<AttentionTiling> attention_tilings(const Program& program, const Machine& machine) {
  const Attention work(program);
  const int64 group = work.group();
  const int64 queries = program.shape[2];
  const bool packs = may_pack_heads(work);
  // The kernel that merges the parts can write any layout.
  const bool packs_output = packs && with_packed_heads(program.outputs[0].array, group);
  const int64 bytes = element_count(program.shape) / program.shape[3] * (program.shape[3] + 2) *
                      size_of(program.steps[0].type);
  std::vector<AttentionTiling> found;
  const auto consider = [&](AttentionTiling tile) {
    tile.packed_heads = packs ? heads_in(tile.rows, group, queries) : 1;
    const int blocks = machine.multiprocessors;
    const int64 steps = work.capacity() / tile.keys;
    const auto time = [&](const AttentionTiling& t) { return time_of(work, t, bytes, blocks); };
    const int64 most =
        work.results[0] ? 1 : std::min({int64{blocks}, machine.scratch_limit / bytes, steps / 2});
    AttentionTiling split = tile;
    for (AttentionTiling next = tile; ++next.parts <= most;) {
      if (split.parts == 1 || time(next) < time(split)) split = next;
    }
    if (!packs_output) tile.packed_heads = 1;
    const bool gains = split.parts > 1 && time(split) < time(tile);
    // Where such large tiles are too few to go round, smaller ones serve better than parts would.
    if (gains && tile.rows > 128) return;
    if (gains) found.push_back(split);
    found.push_back(tile);
    if (!gains && split.parts > 1 && tiles_of(work, split) < blocks) found.push_back(split);
  };
  const auto usable = [&](const AttentionTiling& tile, int stages) {
    const bool half_empty = tile.rows > 64 && queries * (packs ? group : 1) <= 64;
    return !half_empty && is_worth_its_size(work, tile) && fits(work, tile, machine, stages);
  };
  // One stage of a tile that the warps share by rows beats two of one that they do not.
  for (AttentionTiling tile : shapes) {
    const int stages = tile.keys > 32 ? 2 : 1;
    // A single stage of queries leaves more room for keys.
    const bool is_tight = !usable(tile, stages) || (work.page_table && tile.keys == 128);
    if (is_tight && machine.has_warpgroups_for(work.dtype())) tile.held_stages = 1;
    if (found.size() < 3 && usable(tile, stages)) consider(tile);
  }
  if (found.empty()) consider(shapes[std::size(shapes) - 1]);
  return found;
}

}  // namespace tilery::detail::emitter
