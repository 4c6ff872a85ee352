// Copies the factors that a pipeline would read slowly, where that fits a small workspace.
#pragma once

#include <vector>

#include "cuda/contraction/kernel.hpp"
#include "plan/program.hpp"

namespace tilery::detail::emitter {

/// Some of a program's work, on factors that may lie in the workspace.
struct Portion {
  std::vector<Program> copies;  ///< Which run first.
  Program program;
  std::int64_t reserved = 0;  ///< The bytes of the workspace that the copies take.
};

/// One portion, but for a batch of images that is too large to copy at once.
std::vector<Portion> repack(const Program& program, const Machine& machine);

}  // namespace tilery::detail::emitter
