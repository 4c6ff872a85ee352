// An output that is summed over the rows takes two kernels: each persistent block of the first
// leaves one row of partial sums in scratch memory, and the second adds those in a fixed order.
#pragma once

#include <cstdint>

#include "cuda/tiling.hpp"

namespace tilery::detail::emitter {

struct RowSums {
  Program partial;
  Program total;           ///< Has no outputs if nothing is summed.
  std::int64_t bytes = 0;  ///< Of the partial sums.
};

RowSums split_sums(const Program& program, const Tiling& tiling);

}  // namespace tilery::detail::emitter
