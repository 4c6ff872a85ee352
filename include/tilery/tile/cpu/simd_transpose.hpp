// Transposing arrays of any size, a square of registers at a time.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/tile/cpu/simd_batch.hpp>

namespace tilery::detail::simd::inline TILERY_DETAIL_SET {

/// A register of `Count` rows, each of 16 bytes. Interleaving keeps the rows apart.
template <int Size, int Count>
struct Stacked {
#if defined(__aarch64__)
  using Register = xsimd::batch<Bits<Size>, xsimd::neon64>;
#else
  using Register = xsimd::batch<Bits<Size>, xsimd::sse2>;
#endif
  Register value;

  static Stacked read(const void* first, const void* /*last*/) {
    Stacked rows;
    __builtin_memcpy(&rows.value.data, first, 16);
    return rows;
  }
  [[nodiscard]] Stacked low_with(Stacked other) const {
    return {xsimd::zip_lo(value, other.value)};
  }
  [[nodiscard]] Stacked high_with(Stacked other) const {
    return {xsimd::zip_hi(value, other.value)};
  }
};

#if defined(__AVX2__)
inline constexpr int most_squares = 2;

template <int Size>
struct Stacked<Size, 2> {
  __m256i value;

  static Stacked read(const void* first, const void* last) {
    return {_mm256_loadu2_m128i(static_cast<const __m128i_u*>(last),
                                static_cast<const __m128i_u*>(first))};
  }
  [[nodiscard]] Stacked low_with(Stacked other) const {
    return {Size == 1   ? _mm256_unpacklo_epi8(value, other.value)
            : Size == 2 ? _mm256_unpacklo_epi16(value, other.value)
            : Size == 4 ? _mm256_unpacklo_epi32(value, other.value)
                        : _mm256_unpacklo_epi64(value, other.value)};
  }
  [[nodiscard]] Stacked high_with(Stacked other) const {
    return {Size == 1   ? _mm256_unpackhi_epi8(value, other.value)
            : Size == 2 ? _mm256_unpackhi_epi16(value, other.value)
            : Size == 4 ? _mm256_unpackhi_epi32(value, other.value)
                        : _mm256_unpackhi_epi64(value, other.value)};
  }
};
#else
inline constexpr int most_squares = 1;
#endif

/// Transposes `Count` squares, one below another, whose rows have 16 bytes. Interleaving the upper
/// half of the rows with the lower half rotates the bits of each element's index by one, and
/// log2(side) rounds swap r and c.
template <int Count, class T>
void transpose_squares(T* out, int64 out_stride, const T* in, int64 in_stride) {
  using Row = Stacked<sizeof(T), Count>;
  constexpr int side = 16 / sizeof(T);
  Row rows[side];
  TILERY_DETAIL_UNROLL
  for (int r = 0; r < side; ++r)
    rows[r] = Row::read(in + r * in_stride, in + (r + (Count - 1) * side) * in_stride);
  TILERY_DETAIL_UNROLL
  for (int round = 1; round < side; round *= 2) {
    Row mixed[side];
    TILERY_DETAIL_UNROLL
    for (int r = 0; r < side; ++r) {
      const Row upper = rows[r / 2];
      const Row lower = rows[r / 2 + side / 2];
      mixed[r] = r % 2 == 0 ? upper.low_with(lower) : upper.high_with(lower);
    }
    TILERY_DETAIL_UNROLL
    for (int r = 0; r < side; ++r) rows[r] = mixed[r];
  }
  TILERY_DETAIL_UNROLL
  for (int r = 0; r < side; ++r)
    __builtin_memcpy(static_cast<void*>(out + r * out_stride), &rows[r], 16 * Count);
}

/// A last, partial square moves back to overlap its neighbour. Each line of `out` is written in one
/// go, since lines that are a power of two apart cannot wait in the cache together.
template <int Count, class T>
TILERY_DETAIL_FLATTEN void transpose_by_squares(int64 rows, int64 cols, T* out, int64 out_stride,
                                                const T* in, int64 in_stride) {
  constexpr int64 side = 16 / sizeof(T);
  constexpr int64 line = 64 / sizeof(T);
  for (int64 band = 0; band < rows; band += line) {
    for (int64 c = 0; c < cols; c += side) {
      const int64 col = least(c, cols - side);
      for (int64 r = band; r < least(band + line, rows); r += Count * side) {
        const int64 row = least(r, rows - Count * side);
        transpose_squares<Count>(out + col * out_stride + row, out_stride,
                                 in + row * in_stride + col, in_stride);
      }
    }
  }
}

/// out[c * out_stride + r] = in[r * in_stride + c].
template <class T>
void transpose(int64 rows, int64 cols, T* out, int64 out_stride, const T* in, int64 in_stride) {
  if constexpr (sizeof(T) <= 8 && is_power_of_two(sizeof(T))) {
    constexpr int64 side = 16 / sizeof(T);
    if (rows >= most_squares * side && cols >= side)
      return transpose_by_squares<most_squares>(rows, cols, out, out_stride, in, in_stride);
    if (rows >= side && cols >= side)
      return transpose_by_squares<1>(rows, cols, out, out_stride, in, in_stride);
  }
  if (rows < cols) {
    for (int64 r = 0; r < rows; ++r) {
      for (int64 c = 0; c < cols; ++c) out[c * out_stride + r] = in[r * in_stride + c];
    }
  } else {
    for (int64 c = 0; c < cols; ++c) {
      for (int64 r = 0; r < rows; ++r) out[c * out_stride + r] = in[r * in_stride + c];
    }
  }
}

}  // namespace tilery::detail::simd::inline TILERY_DETAIL_SET
