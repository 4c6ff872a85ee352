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

/// Memory that is wanted next, as `runs` of `bytes` that start `pitch` apart. A long computation
/// fetches it a few cache lines at a time, and so keeps the bus busy without waiting for it.
struct Upcoming {
  static constexpr int64 line = 64;

  const char* run = nullptr;
  int64 runs = 0;
  int64 bytes = 0;
  int64 pitch = 0;
  int64 done = 0;  ///< Bytes of the first run.

  [[nodiscard]] int64 lines() const { return runs * (bytes / line + 1); }

  void fetch(int64 count) {
    for (; count > 0 && runs > 0; --count) {
      const bool is_last = done + 1 >= bytes;
      __builtin_prefetch(run + (is_last ? bytes - 1 : done), 0, 2);
      done += line;
      if (!is_last) continue;
      done = 0;
      if (--runs > 0) run += pitch;
    }
  }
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
  Upcoming upcoming = {};
};

}  // namespace tilery::detail::simd
