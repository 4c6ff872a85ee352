// Convolution as an implicit GEMM: a Matmul of an image's windows by the filters.
#pragma once

#include <tilery/kernels/matmul.hpp>
#include <tilery/kernels/windows.hpp>

namespace tilery::kernels {

/// The operand for a partition of ty::view(image, windows_of(...)).
struct ImageWindows {
  /// The windows in each matrix of the batch. Where the result has each image's pixels contiguous,
  /// each image is such a matrix.
  int64 per_matrix = 0;
  /// Planes follow one another as more images would. So do groups, which are the first axis of a
  /// batch that has two.
  int64 per_plane = 0;

  TILERY_KERNEL auto operator()(const auto& block, const auto& tiles, const auto& job, uint32 outer,
                                int k, auto... plane) const {
    using Size = decltype(tiles.shape());
    int64 first = ((job.batch[0] * per_matrix) + ... + (plane * per_plane));
    if constexpr (sizeof(job.batch) > 2 * sizeof(uint32))
      first = job.batch[0] * per_plane + job.batch[1] * per_matrix;
    return block.load_at(tiles, first + int64{outer} * Size::extent(0), int64{k} * Size::extent(1));
  }
};

}  // namespace tilery::kernels
