// Fetcher: keeps the bus busy while a routine works in cache.
#pragma once

#include <tilery/tile/cpu/simd.hpp>

#include "cpu/instruction.hpp"

namespace tilery::detail::evaluator {

/// It keeps no count of its own, since the loops that it serves have no register to spare.
struct Fetcher {
  const Instruction& instruction;
  const TileState& current;
  int64 start;  ///< The elements of the tile that come before this line.

  /// Says that the loop is at `count` elements from `i` on, which are at most a period's worth.
  void pass(int64 i, int64 count) const {
    const auto end = static_cast<uint64>(start + i + count);
    if (end % Upcoming::period >= static_cast<uint64>(count) || !current.has_next) return;
    // g++ takes a function that only prefetches for one with no effect, and drops its calls.
    asm volatile("");
    const auto periods = static_cast<int64>(end / Upcoming::period) - 1;
    for (const Upcoming& upcoming : instruction.upcoming) {
      if (upcoming.pace == 0) return;
      const char* first = current.at<char>(upcoming.place) + periods * upcoming.pace;
      for (int64 done = 0; done < upcoming.pace; done += 64) __builtin_prefetch(first + done, 0, 2);
    }
  }

  /// For a loop over batches of floats, as simd::for_batches makes.
  void operator()(int64 group, int k, const auto& /*batch*/, auto... /*count*/) const {
    if (k == 3) pass(group, 4 * simd::lanes<float>);
  }

  /// For what such a loop has left after its last group.
  void finish(int64 width) const {
    const int64 rest = width % (4 * simd::lanes<float>);
    pass(width - rest, rest);
  }
};

}  // namespace tilery::detail::evaluator
