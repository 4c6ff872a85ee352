// Product: the operands of one block of a CPU's matrix product, whatever the instruction set.
#pragma once

#include <tilery/core/config.hpp>

namespace tilery::detail::simd {

/// Element (i, j) is data[i * pitch + j * step].
template <class T>
struct Strided {
  T* data = nullptr;
  int64 pitch = 0;
  int64 step = 1;

  [[nodiscard]] T* at(int64 i, int64 j) const { return data + (i * pitch + j * step); }
  [[nodiscard]] Strided from(int64 i, int64 j) const { return {at(i, j), pitch, step}; }
};

/// c (rows x columns) = a (rows x depth) * b, plus c if it `adds`. The rows of c are contiguous.
/// The routine that takes this says how b is laid out, and of what type it is.
template <class T>
struct Product {
  int64 rows = 0;
  int64 columns = 0;
  int64 depth = 0;
  Strided<T> c;
  Strided<const T> a;
  const void* b = nullptr;
  int64 b_pitch = 0;
  bool adds = false;
};

}  // namespace tilery::detail::simd
