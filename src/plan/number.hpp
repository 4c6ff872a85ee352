// Number: a scalar as a kernel takes it.
#pragma once

#include <cstdint>

namespace tilery::detail {

/// `real` is for float32 and float64 steps, and `integer` for the others.
union Number {
  double real;
  std::int64_t integer;
};

}  // namespace tilery::detail
