// Has a product's blocks ask for its weights before they wait: see fusion/weights.hpp.
#pragma once

#include "cuda/gpu_code.hpp"

namespace tilery::detail::emitter {

/// Gives `code` an opening if one dense array is most of what the program moves. With `in_waves`,
/// block n reads the nth part of that array. Otherwise all of the blocks run at once.
void prefetch_weights(GpuCode& code, const Program& program, std::int64_t blocks, bool in_waves);

}  // namespace tilery::detail::emitter
