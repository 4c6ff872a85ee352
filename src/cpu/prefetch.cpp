// Each operand's next tile is one range of bytes, which is cut among the statements.

#include "cpu/prefetch.hpp"

#include <algorithm>
#include <vector>

#include <tilery/core/arithmetic.hpp>

namespace tilery::detail::evaluator {
namespace {

/// Elements. Fewer are likely to be in cache already, where prefetches only cost.
constexpr int64 least_fetched = 1 << 18;

struct Stream {
  int base = no_base;
  int64 offset = 0;  ///< From this tile to the next.
  int64 bytes = 0;
};

/// Of the operands that are used where they lie, those whose lines are close together.
std::vector<Stream> streams_of(const Tiling& tiling, std::span<const Register> registers) {
  const int64 lines = tiling.lines().length();
  std::vector<Stream> streams;
  for (const Register& value : registers) {
    if (value.base < first_operand_base || value.form != full ||
        std::ranges::count(streams, value.base, &Stream::base) != 0)
      continue;
    const int operand = value.base - first_operand_base;
    const int64 line = tiling.width().length() * size_of(value.dtype);
    const int64 pitch = tiling.lines().step(operand).value_or(0);
    if (tiling.width().step(operand) != size_of(value.dtype)) continue;
    if (pitch < line || (lines > 1 && pitch > 2 * line)) continue;
    streams.push_back({value.base, lines * pitch, (lines - 1) * pitch + line});
  }
  return streams;
}

}  // namespace

void plan_prefetches(const Tiling& tiling, std::span<const Register> registers,
                     std::span<Statement> statements) {
  if (tiling.traversal != Traversal::held || tiling.columns ||
      tiling.parallel.size() * tiling.reduced.size() < least_fetched)
    return;
  std::vector<Statement*> fetchers;
  for (Statement& statement : statements) {
    if (statement.effort > 0 && statement.form == full) fetchers.push_back(&statement);
  }
  const int64 elements = tiling.lines().length() * tiling.width().length();
  const std::vector<Stream> streams = streams_of(tiling, registers);
  for (std::size_t k = 0; k < streams.size(); ++k) {
    // An instruction has two slots. Streams that share a slot take the statements in turn.
    const std::size_t slot = k % 2;
    const std::size_t sharing = (streams.size() + 1 - slot) / 2;
    int64 effort = 0;
    for (std::size_t j = k / 2; j < fetchers.size(); j += sharing) effort += fetchers[j]->effort;
    int64 offset = streams[k].offset;
    for (std::size_t j = k / 2; j < fetchers.size(); j += sharing) {
      const int64 share = divide_up(streams[k].bytes * fetchers[j]->effort, effort);
      fetchers[j]->extras.upcoming[slot] = {{.base = streams[k].base, .offset = offset},
                                            divide_up(share * Upcoming::period, elements)};
      offset += share;
    }
  }
}

}  // namespace tilery::detail::evaluator
