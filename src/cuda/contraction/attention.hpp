// Chooses the tiles of attention, and writes its kernel.
#pragma once

#include "cuda/contraction/kernel.hpp"

namespace tilery::detail::emitter {

struct AttentionTiling {
  int rows = 0;  ///< Of queries.
  int keys = 0;
  int threads = 0;
  /// The heads whose few queries share a tile, because they share their keys.
  std::int64_t packed_heads = 1;
  std::int64_t parts = 1;  ///< Of the keys. Several leave `attention_parts` in the workspace.

  [[nodiscard]] std::string configuration() const;
};

/// Best guess first.
std::vector<AttentionTiling> attention_tilings(const Program& program, const Machine& machine);

PipelineKernel emit_attention(const Program& program, const AttentionTiling& tiling,
                              const Machine& machine);

}  // namespace tilery::detail::emitter
