// The work around a contraction that is an ordinary Program, and runs on the memory-bound
// schedules.
#pragma once

#include <optional>

#include "plan/program.hpp"

namespace tilery::detail::emitter {

/// A matmul as a sum along K, with its epilogue. That suits vectors, and tiny matrices.
std::optional<Program> as_reduction(const Program& program);

/// A contraction whose K is shared among blocks.
struct SplitK {
  Program partial;          ///< Writes the first part's sums to the workspace.
  Program total;            ///< Adds the parts in order, and runs the epilogue.
  std::int64_t stride = 0;  ///< From one part to the next, in elements.
  std::int64_t end = 0;     ///< Of the parts in the workspace, in bytes.
};

/// The parts start `reserved` bytes into the workspace.
SplitK split_k(const Program& program, std::int64_t parts, std::int64_t reserved);

/// Attention's parts in the workspace, each of (parts, batch, heads, queries, value size or 1).
struct AttentionParts {
  Factor accumulators;
  Factor row_maxima;
  Factor row_sums;
  Program merge;
  std::int64_t end = 0;
};

AttentionParts attention_parts(const Program& program, std::int64_t parts);

/// Copies `from` to `to`, which has its shape.
Program copy_of(const std::string& name, const Factor& from, const Factor& to);

}  // namespace tilery::detail::emitter
