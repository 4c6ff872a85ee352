// The rules that cut attention into tasks.

#include <algorithm>

#include "cpu/span.hpp"
#include "families/attention/cpu.hpp"

namespace tilery::detail::evaluator {
namespace {

constexpr int64 enough_tasks = 64;  // to keep the threads of a large processor evenly busy
constexpr int64 most_decoded = 16;  // queries in a task
constexpr int64 least_part = 256;   // keys

AttentionTiling tiling_for(const Attention& attention, bool is_decoding) {
  const int64 key_heads = attention.queries->shape[0] * attention.keys->shape[1];
  const int64 group = attention.group();
  const int64 queries = attention.queries->shape[2];
  const int64 all = key_heads * group * queries;
  const int64 most = is_decoding ? most_decoded : all >= 128 * enough_tasks ? 128 : 64;
  AttentionTiling tiling{.is_decoding = is_decoding,
                         .heads = std::clamp<int64>(most / queries, 1, group),
                         .queries = std::min(queries, most),
                         .keys = is_decoding         ? 128
                                 : attention.squares ? 64
                                                     : 96};
  const int64 tasks =
      key_heads * divide_up(group, tiling.heads) * divide_up(queries, tiling.queries);
  tiling.parts = std::max<int64>(std::min((is_decoding ? enough_tasks : enough_tasks / 2) / tasks,
                                          attention.capacity() / least_part),
                                 1);
  return tiling;
}

bool has_plain_rows(const StridedArray& array) {
  return array.start_alignment() >= size_of(array.dtype) &&
         (array.strides[3] == 1 || array.shape[3] == 1);
}

}  // namespace

std::string AttentionTiling::describe() const {
  return std::to_string(heads) + "x" + std::to_string(queries) + "x" + std::to_string(keys) +
         (parts > 1 ? ", " + std::to_string(parts) + " parts" : "");
}

std::vector<AttentionTiling> list_tilings(const Attention& attention, int64 lanes) {
  std::vector<AttentionTiling> tilings{tiling_for(attention, false)};
  const int64 sharing = tilings[0].heads * tilings[0].queries;
  if (sharing <= most_decoded && has_plain_rows(*attention.keys) &&
      has_plain_rows(*attention.values))
    tilings.insert(sharing < std::max<int64>(lanes, 8) ? tilings.begin() : tilings.end(),
                   tiling_for(attention, true));
  return tilings;
}

}  // namespace tilery::detail::evaluator
