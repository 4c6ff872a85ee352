// Has a product's blocks ask for its weights before they wait: see fusion/weights.hpp.
#pragma once

#include "cuda/gpu_code.hpp"

namespace tilery::detail::emitter {

/// Gives `code` an opening if one dense array is most of what the program moves. Its blocks must
/// all run at once: a reduction's, which come in waves, took an H200 8% longer with one.
void prefetch_weights(GpuCode& code, const Program& program, std::int64_t blocks);

}  // namespace tilery::detail::emitter
