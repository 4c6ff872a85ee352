// Routines that no instruction set would speed up: irregular memory access, and setting numbers.
#pragma once

#include <bit>

#include <tilery/dtype.hpp>

#include "cpu/instruction.hpp"

namespace tilery::detail::evaluator {

inline int log2_size(DType dtype) {
  return std::countr_zero(static_cast<unsigned>(size_of(dtype)));
}

/// Reads in[0] by the instruction's strides, at any alignment.
Routine gather_routine(DType dtype);
/// Likewise, but with zeros for what lies outside the instruction's bounds.
Routine bounded_load_routine(DType dtype);
/// Writes the offsets of in[0], whose elements have 2^immediate bytes.
Routine coordinate_routine(DType type);
/// Reads in[0], moved by the int64 indices in[1]. Outside the bounds it gives the immediate's bits.
Routine lookup_routine(DType dtype);
/// Writes `out` by the instruction's strides.
Routine scatter_routine(DType dtype);

/// Writes the instruction's immediate, or with `is_slot` the scalar that it numbers.
Routine number_routine(DType type, bool is_slot);
/// Writes the tile's positions in the row.
void write_positions(const Instruction& instruction, const TileState& current);

}  // namespace tilery::detail::evaluator
