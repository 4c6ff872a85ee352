// Copies the factors that a pipeline would read slowly, where that fits a small workspace.
#pragma once

#include <vector>

#include "plan/program.hpp"

namespace tilery::detail::emitter {

/// What a matmul, a convolution or attention may take of the workspace.
inline constexpr std::int64_t spare_bytes = 14 << 20;

/// Some of a program's work, on factors that may lie in the workspace.
struct Portion {
  std::vector<Program> copies;  ///< Which run first.
  Program program;
  std::int64_t reserved = 0;  ///< The bytes of the workspace that the copies take.
};

/// One portion, but for a batch of images that is too large to copy at once.
std::vector<Portion> repack(const Program& program);

}  // namespace tilery::detail::emitter
