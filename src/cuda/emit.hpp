// Turns a Program and a Tiling into a kernel's source, and into the launches that run it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "cuda/parameters.hpp"
#include "cuda/tiling.hpp"

namespace tilery::detail::emitter {

/// What follows the includes of every generated kernel.
inline constexpr const char* kernel_namespaces =
    "using namespace tilery;\nusing namespace tilery::detail;\nusing namespace "
    "tilery::detail::kernels;\n\n";

struct GpuCode {
  std::string entry;
  std::string source;  ///< Holds no extent, stride or scalar, so that many programs share it.
  Parameters parameters;
  std::vector<std::array<std::uint32_t, 3>> grids;  ///< One for each launch, in clusters.
  int threads = 0;
  int cluster = 1;
  std::size_t workspace_bytes = 0;
};

/// The first `reserved` bytes of the workspace are an earlier kernel's.
GpuCode emit(const Program& program, const Tiling& tiling, std::size_t reserved = 0);

}  // namespace tilery::detail::emitter
