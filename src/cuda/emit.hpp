// Turns a Program and a Tiling into a kernel's source, and into the launches that run it.
#pragma once

#include "cuda/gpu_code.hpp"
#include "cuda/tiling.hpp"

namespace tilery::detail::emitter {

/// The first `reserved` bytes of the scratch memory are an earlier kernel's.
Launch emit(const Program& program, const Tiling& tiling, std::int64_t reserved = 0);

}  // namespace tilery::detail::emitter
