// Blocking: the tile of a matrix product, and how its work is shared out.
#pragma once

#include <string>
#include <vector>

#include "cuda/pipeline.hpp"
#include "families/matmul/cuda/gemm.hpp"

namespace tilery::detail::emitter {

struct Blocking {
  int rows = 0;
  int columns = 0;
  int threads = 0;  ///< The consumers.
  int depth = 0;
  bool multicast = false;  ///< Of the right operand, to two blocks.
  std::int64_t parts = 1;  ///< Of K. Several leave sums in the workspace, for another kernel.
  double cycles = 0;       ///< An estimate, good only for ranking.

  [[nodiscard]] std::string configuration() const;
};

/// Best guess first. Parts may take `room` bytes.
std::vector<Blocking> blockings_for(const Program& program, const Gemm& gemm,
                                    const Machine& machine, std::int64_t room);

/// Whether wgmma serves. It would cut floats to TF32 rather than round them, and cannot transpose
/// them, so TMA must read both operands along K.
bool by_warpgroups(const Gemm& gemm, const Machine& machine);

}  // namespace tilery::detail::emitter
