// The launches and the workspace of a scatter-add, on which the host and the kernel must agree.
#pragma once

#include <tilery/core/config.hpp>

namespace tilery::detail::kernels {

/// The workspace has two lists of keys and two of positions, and then each level's sums.
struct ScatterStages {
  static constexpr int merge_bits = 3;
  static constexpr int fold_bits = 4;
  static constexpr int keys_a_block = 256;

  int64 rows;
  int64 columns;

  [[nodiscard]] TILERY_KERNEL int merges() const {
    int count = 0;
    TILERY_NO_UNROLL
    while (int64{1} << (merge_bits * count) < rows) ++count;
    return count;
  }

  /// The rows themselves are level 0.
  [[nodiscard]] TILERY_KERNEL int64 chunks(int level) const { return rows >> (fold_bits * level); }

  [[nodiscard]] TILERY_KERNEL int levels() const {
    int count = 0;
    TILERY_NO_UNROLL
    while (chunks(count + 1) > 0) ++count;
    return count;
  }

  /// `place_bytes` is the size of a key or a position.
  [[nodiscard]] TILERY_KERNEL int64 list_bytes(int64 place_bytes) const {
    return 4 * rows * place_bytes;
  }

  [[nodiscard]] TILERY_KERNEL int64 sums_before(int level) const {
    int64 count = 0;
    TILERY_NO_UNROLL
    for (int lower = 1; lower < level; ++lower) count += chunks(lower) * columns;
    return count;
  }
};

}  // namespace tilery::detail::kernels
