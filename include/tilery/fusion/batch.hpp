// The parameters of several pointwise kernels that run as one: see src/cuda/batch.hpp.
#pragma once

#include <tilery/fusion/gpu.hpp>

namespace tilery::detail::kernels {

template <class Parameters, int Capacity>
struct Batch {
  struct Member {
    int64 first_block;  ///< A place that is not used has one beyond all the blocks.
    Parameters parameters;
  };

  Member members[Capacity];

  [[nodiscard]] TILERY_KERNEL const Member& own() const {
    int found = 0;
    TILERY_UNROLL
    for (int step = ceil_power_of_two(Capacity) / 2; step > 0; step /= 2) {
      if (found + step < Capacity && members[found + step].first_block <= gpu::block_index(0))
        found += step;
    }
    return members[found];
  }
};

}  // namespace tilery::detail::kernels
