// Routines that widen a stored matrix into the layouts that products read.
#pragma once

#include <algorithm>
#include <cstdint>

#include <tilery/core/convert.hpp>
#include <tilery/tile/cpu/simd_matmul.hpp>

#include "cpu/matrix_routines.hpp"

namespace tilery::detail::evaluator {

/// Strides are always whole elements, so the first address tells for all.
template <class Stored>
const Stored* if_aligned(const std::byte* address) {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(address) % sizeof(Stored) == 0;
  return is_aligned ? reinterpret_cast<const Stored*>(address) : nullptr;
}

template <class T, class Stored>
TILERY_DETAIL_FLATTEN void widen_rows(int64 rows, int64 columns, T* out, int64 out_pitch,
                                      const Stored* in, int64 in_pitch) {
  constexpr int lanes = simd::lanes<T>;
  const auto rest = static_cast<int>(columns % lanes);
  for (int64 i = 0; i < rows; ++i, out += out_pitch, in += in_pitch) {
    int64 j = 0;
    for (; j + lanes <= columns; j += lanes) {
      // The next block is most often the rest of the same rows.
      __builtin_prefetch(in + columns + j, 0, 2);
      simd::store(out + j, simd::load_as<T>(in + j));
    }
    if (rest > 0) simd::store(out + j, simd::load_as<T>(in + j, rest), rest);
  }
}

/// out's columns are in's rows.
template <class T, class Stored>
void widen_columns(int64 rows, int64 columns, T* out, int64 out_pitch, const Stored* in,
                   int64 in_pitch) {
  if constexpr (is_same<T, Stored>) {
    simd::transpose(columns, rows, out, out_pitch, in, in_pitch);
  } else {
    constexpr int64 lines = 16;
    constexpr int64 length = 128;
    T wide[lines * length];
    for (int64 j = 0; j < columns; j += lines) {
      for (int64 i = 0; i < rows; i += length) {
        const int64 count = std::min(columns - j, lines);
        const int64 run = std::min(rows - i, length);
        widen_rows(count, run, +wide, length, in + j * in_pitch + i, in_pitch);
        simd::transpose(count, run, out + i * out_pitch + j, out_pitch, +wide, length);
      }
    }
  }
}

template <class T, class Stored>
void pack(const Block& from, T* out, int64 pitch) {
  constexpr int64 size = sizeof(Stored);
  const auto* in = if_aligned<Stored>(from.data);
  if (in != nullptr && from.step == size && from.columns >= 4) {
    widen_rows(from.rows, from.columns, out, pitch, in, from.pitch / size);
  } else if (in != nullptr && from.pitch == size && from.rows >= 4) {
    widen_columns(from.rows, from.columns, out, pitch, in, from.step / size);
  } else {
    // The longer side is the inner loop.
    const bool down = from.rows > from.columns && from.columns < 8;
    const Block lines = down ? from.transposed() : from;
    const Strided<T> to{out, down ? 1 : pitch, down ? pitch : 1};
    for (int64 i = 0; i < lines.rows; ++i) {
#pragma GCC unroll 4
      for (int64 j = 0; j < lines.columns; ++j) {
        Stored value;
        __builtin_memcpy(static_cast<void*>(&value), lines.at(i, j), size);
        *to.at(i, j) = convert<T>(value);
      }
    }
  }
}

template <class T, class Stored>
void pack_panels(const Block& from, T* out, int64 pitch) {
  constexpr int64 size = sizeof(Stored);
  constexpr int64 width = simd::panel_width<T>;
  if (const auto* in = if_aligned<Stored>(from.data); in != nullptr && from.step == size) {
    // A few rows at a time, from end to end, are streams that the processor fetches ahead.
    constexpr int64 streams = 8;
    for (int64 i = 0; i < from.rows; i += streams) {
      for (int64 j = 0; j < from.columns; j += width) {
        simd::pack_panel(std::min(from.rows - i, streams), from.columns - j,
                         out + j / width * pitch + i * width, in + i * (from.pitch / size) + j,
                         from.pitch / size);
      }
    }
    return;
  }
  for (int64 j = 0; j < from.columns; j += width, out += pitch) {
    const int64 columns = std::min(from.columns - j, width);
    // Padding is never stored, but a subnormal left there would slow the arithmetic.
    if (columns < width) std::fill_n(out, from.rows * width, T{});
    pack<T, Stored>({from.at(0, j), from.rows, columns, from.pitch, from.step}, out, width);
  }
}

}  // namespace tilery::detail::evaluator
