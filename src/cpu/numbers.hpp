// Routines that set numbers, which no instruction set would speed up.
#pragma once

#include <tilery/dtype.hpp>

#include "cpu/instruction.hpp"

namespace tilery::detail::evaluator {

/// Writes the instruction's immediate, or with `is_slot` the scalar that it numbers.
Routine number_routine(DType type, bool is_slot);

}  // namespace tilery::detail::evaluator
