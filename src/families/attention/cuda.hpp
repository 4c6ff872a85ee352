// The tiles of attention on a GPU.
#pragma once

#include "cuda/pipeline.hpp"
#include "families/attention/attention.hpp"

namespace tilery::detail::emitter {

struct AttentionTiling {
  int rows = 0;  ///< That a block holds: queries, but for the kernel of the keys' gradients.
  int keys = 0;  ///< Or whatever else streams past them.
  int threads = 0;
  /// The heads whose few queries share a tile, because they share their keys.
  std::int64_t packed_heads = 1;
  std::int64_t parts = 1;  ///< Of the keys. Several leave partial results in scratch memory.
  int held_stages = 0;     ///< 0 if the held tiles have as many as the others.

  [[nodiscard]] std::string schedule() const { return parts > 1 ? "attention split" : "attention"; }
  [[nodiscard]] std::string configuration() const;
};

/// Best guess first.
std::vector<AttentionTiling> attention_tilings(const Program& program, const Machine& machine);

/// A tile's width for a head's size.
int padded(const StridedArray& array);

/// An array that ends in (heads, queries, size), with the queries of `count` heads as one axis.
std::optional<StridedArray> with_packed_heads(StridedArray array, std::int64_t count);

}  // namespace tilery::detail::emitter
