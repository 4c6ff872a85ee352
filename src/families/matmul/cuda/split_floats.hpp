// Writes float32 operands to scratch memory as the planes that kernels/float32_matmul.hpp takes.
#pragma once

#include <array>
#include <optional>

#include "families/matmul/cuda/repack.hpp"

namespace tilery::detail::emitter {

/// Nothing if the GPU, the length of the sums or the scratch memory rules it out. Each operand's
/// planes lie as `relocate` would lay it.
std::optional<Portion> split_floats(const Program& program, std::int64_t depth,
                                    const std::array<Arrangement, 2>& arrangements,
                                    const Machine& machine);

/// From one of an operand's planes to the next, in elements.
std::int64_t plane_stride(const StridedArray& first_plane);

}  // namespace tilery::detail::emitter
