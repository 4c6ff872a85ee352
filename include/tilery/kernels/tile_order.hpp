// The order in which persistent blocks take the tiles of a batch of matrix products.
#pragma once

#include <tilery/core/fast_divide.hpp>

namespace tilery::detail::kernels {

/// Tiles go down the columns of a band of rows, and then of the next band, so that those in work
/// together share their operands in the L2 cache. With multicast, a row here is a pair of rows.
struct TileOrder {
  int64 count;  ///< Of all matrices.
  FastDivisor per_matrix;
  FastDivisor per_band;
  FastDivisor height;
  FastDivisor last_height;
  int64 last_band;
};

TILERY_KERNEL constexpr TileOrder tile_order(int64 matrices, int64 rows, int64 columns,
                                             int64 height) {
  const int64 last_band = (rows - 1) / height;
  return {matrices * rows * columns,
          FastDivisor(rows * columns),
          FastDivisor(height * columns),
          FastDivisor(height),
          FastDivisor(rows - last_band * height),
          last_band};
}

}  // namespace tilery::detail::kernels
