// Routines that no instruction set would speed up: irregular memory access, and setting numbers.
#pragma once

#include <tilery/dtype.hpp>

#include "cpu/instruction.hpp"

namespace tilery::detail::evaluator {

/// Reads in[0] by the instruction's strides, at any alignment.
Routine gather_routine(DType dtype);
/// Likewise, moved by the int64 indices in[1].
Routine lookup_routine(DType dtype);
/// Writes `out` by the instruction's strides.
Routine scatter_routine(DType dtype);

/// Writes the instruction's immediate, or with `is_slot` the scalar that it numbers.
Routine number_routine(DType type, bool is_slot);
/// Writes the tile's positions in the row.
void write_positions(const Instruction& instruction, const TileState& current);

}  // namespace tilery::detail::evaluator
