// Machine: all that the choice of a kernel needs to know of a GPU, which need not be present.
#pragma once

#include <cstdint>
#include <limits>

#include <tilery/dtype.hpp>

namespace tilery::detail::emitter {

struct Machine {
  int multiprocessors = 0;
  int compute_capability = 0;
  int shared_bytes = 0;  ///< The most for one block.
  /// The most scratch memory that a candidate should take, as far as it has a choice.
  std::int64_t scratch_limit = std::numeric_limits<std::int64_t>::max() / 4;

  [[nodiscard]] int max_cluster() const { return compute_capability >= 90 ? 8 : 1; }
  [[nodiscard]] bool has_tma() const { return compute_capability >= 90; }
  [[nodiscard]] bool has_warpgroups_for(DType dtype) const {
    return compute_capability == 90 && size_of(dtype) == 2;
  }
};

Machine machine_of(int device);

}  // namespace tilery::detail::emitter
