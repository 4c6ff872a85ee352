// Copies an operand that a pipeline would read slowly to scratch memory, where that pays.
#pragma once

#include <vector>

#include "cuda/machine.hpp"
#include "plan/program.hpp"

namespace tilery::detail::emitter {

/// Some of a program's work, on operands that may lie in scratch memory.
struct Portion {
  std::vector<Program> copies;  ///< Which run first.
  Program program;
  std::int64_t reserved = 0;  ///< The bytes of scratch memory that the copies take.
};

/// Less work than this, in FMAs, is over before another kernel has started.
inline constexpr double least_repacked_work = 1 << 24;

/// Moves an operand to scratch memory if it fits `room`, with its axes in `order`. Rows, which are
/// its last `row_rank` axes in that order, start at multiples of 16 bytes. A broadcast stays one.
void relocate(Portion& portion, int operand, const Dims& order, int row_rank, std::int64_t room);

Portion repack_matmul(const Program& program, const Machine& machine);

}  // namespace tilery::detail::emitter
