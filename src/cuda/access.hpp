// How a program's operands can move through registers, whatever the schedule.
#pragma once

#include <cstdint>

#include "cuda/matrix.hpp"

namespace tilery::detail::emitter {

struct Access {
  int vector = 1;            ///< The neighbours along the columns that a thread moves at once.
  bool shifted = false;      ///< See fusion/shifted.hpp.
  std::int64_t vectors = 1;  ///< In a row.
  int element_bytes = 2;     ///< The registers that an element of the matrix takes.
  bool looks_up = false;
};

Access access_of(const Program& program, const Matrix& matrix);

}  // namespace tilery::detail::emitter
