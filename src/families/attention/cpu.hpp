// Attention with an online softmax: scores exist only a tile at a time.
#pragma once

#include <string>
#include <vector>

#include "cpu/candidates.hpp"
#include "cpu/matrix_routines.hpp"
#include "families/attention/attention.hpp"

namespace tilery::detail::evaluator {

/// A task takes some queries of some heads that share their keys, and one part of those keys.
struct AttentionTiling {
  /// With too few queries to fill vectors, keys fill them, and are read where they lie.
  bool is_decoding = false;
  int64 heads = 1;
  int64 queries = 1;
  int64 keys = 1;  ///< In a tile.
  int64 parts = 1;

  [[nodiscard]] std::string describe() const;
};

/// FMAs below which waking other threads costs more than it saves.
inline constexpr double least_parallel_work = 1 << 16;

/// Best guess first. They depend on the shapes alone, not on the number of threads.
std::vector<AttentionTiling> list_tilings(const Attention& attention, int64 lanes);

}  // namespace tilery::detail::evaluator
