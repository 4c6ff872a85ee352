// The CPU's matrix product: a block of C stays in registers while a packed panel of B streams from
// the first-level cache. A is only broadcast, an element at a time, so it is read where it lies.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/tile/cpu/simd_batch.hpp>

namespace tilery::detail::simd {

template <class T>
struct Panel {
  /// Six rows of this many vectors take three quarters of the registers, and leave enough for a row
  /// of B and one element of A.
  static constexpr int vectors = register_count / 8;
  static constexpr int width = vectors * lanes<T>;
  static constexpr int most_depth = (16 << 10) / (width * sizeof(T));

  alignas(64) T packed[most_depth][width];
  int depth;
  int columns;

  /// Columns past the last are zero.
  Panel(int64 k, int64 n, const T* b, int64 ldb)
      : depth(static_cast<int>(least<int64>(k, most_depth))),
        columns(static_cast<int>(least<int64>(n, width))) {
    for (int p = 0; p < depth; ++p, b += ldb) {
      TILERY_DETAIL_UNROLL
      for (int v = 0; v < vectors; ++v) simd::store(packed[p] + v * lanes<T>, read(b, v));
    }
  }

  [[nodiscard]] int count_in(int vector) const { return columns - vector * lanes<T>; }

  Batch<T> read(const T* row, int v) const {
    if (count_in(v) >= lanes<T>) return simd::load(row + v * lanes<T>);
    return count_in(v) > 0 ? simd::load(row + v * lanes<T>, count_in(v)) : Batch<T>(T{});
  }

  void write(T* row, int v, Batch<T> value) const {
    if (count_in(v) >= lanes<T>) {
      simd::store(row + v * lanes<T>, value);
    } else if (count_in(v) > 0) {
      simd::store(row + v * lanes<T>, value, count_in(v));
    }
  }

  template <int Rows>
  TILERY_DETAIL_FLATTEN void multiply(T* c, int64 ldc, const T* a, int64 lda) const {
    Batch<T> sums[Rows * vectors];
    TILERY_DETAIL_UNROLL
    for (int i = 0; i < Rows * vectors; ++i) sums[i] = read(c + i / vectors * ldc, i % vectors);
    for (int p = 0; p < depth; ++p) {
      TILERY_DETAIL_UNROLL
      for (int i = 0; i < Rows * vectors; ++i) {
        sums[i] = Lanes<Batch<T>>::mul_add(Batch<T>(a[i / vectors * lda + p]),
                                           simd::load(packed[p] + i % vectors * lanes<T>), sums[i]);
      }
    }
    TILERY_DETAIL_UNROLL
    for (int i = 0; i < Rows * vectors; ++i) write(c + i / vectors * ldc, i % vectors, sums[i]);
  }
};

/// c (m x n) += a (m x k) * b (k x n), all row-major. Each element adds its k products in order.
template <class T>
void matmul(int64 m, int64 n, int64 k, T* c, int64 ldc, const T* a, int64 lda, const T* b,
            int64 ldb) {
  static_assert(is_one_of<T, float, double, int32, uint32>,
                "matmul sums in float, double or int32");
  if constexpr (is_same<T, int32>) {
    // Unsigned, so that overflow wraps.
    matmul(m, n, k, reinterpret_cast<uint32*>(c), ldc, reinterpret_cast<const uint32*>(a), lda,
           reinterpret_cast<const uint32*>(b), ldb);
  } else {
    for (int64 p = 0; p < k; p += Panel<T>::most_depth) {
      for (int64 j = 0; j < n; j += Panel<T>::width) {
        const Panel<T> panel(k - p, n - j, b + p * ldb + j, ldb);
        int64 i = 0;
        for (; i + 6 <= m; i += 6)
          panel.template multiply<6>(c + i * ldc + j, ldc, a + i * lda + p, lda);
        for (; i + 2 <= m; i += 2)
          panel.template multiply<2>(c + i * ldc + j, ldc, a + i * lda + p, lda);
        if (i < m) panel.template multiply<1>(c + i * ldc + j, ldc, a + i * lda + p, lda);
      }
    }
  }
}

}  // namespace tilery::detail::simd
