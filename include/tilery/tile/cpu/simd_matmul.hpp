// The CPU's matrix product: a block of C stays in registers while rows of B stream from cache. A is
// only broadcast, an element at a time, so it is read where it lies.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/tile/cpu/product.hpp>
#include <tilery/tile/cpu/simd.hpp>

namespace tilery::detail::simd::inline TILERY_DETAIL_SET {

/// Six rows of this many vectors take three quarters of the registers, and leave enough for a row
/// of B and one element of A.
inline constexpr int panel_vectors = register_count / 8;
inline constexpr int block_rows = 6;

template <class T>
inline constexpr int panel_width = panel_vectors * lanes<T>;

/// A batch of T from elements that may be narrower. With a count, it reads only so many.
template <class T, class Stored, class... Count>
Batch<T> load_as(const Stored* in, Count... count) {
  if constexpr (is_same<T, Stored>) {
    return simd::load(in, count...);
  } else {
    T wide[lanes<T>] = {};
    int length = lanes<T>;
    ((length = count), ...);
    simd::convert(length, +wide, in);
    return simd::load(+wide);
  }
}

/// A packed b is fetched ahead. A ragged one must not be read past the product's edge.
enum class Reading { packed, in_place, ragged };

/// Steps along the depth between two calls of a block's `pause`.
inline constexpr int64 stint = 32;

/// `Height` rows from `row` on, by `Vectors` vectors from `column` on, of which only the last may
/// pass the product's edge.
template <int Height, int Vectors, Reading How, class T, class Stored, class Pause>
TILERY_DETAIL_FLATTEN void multiply_block(const Product<T>& product, int64 row, int64 column,
                                          const Stored* b, int64 b_pitch, Pause pause) {
  constexpr int64 ahead = 16;  // rows of b
  const auto last =
      static_cast<int>(least<int64>(product.columns - column - (Vectors - 1) * lanes<T>, lanes<T>));
  const Strided<T> c = product.c.from(row, column);
  Strided<const T> a = product.a.from(row, 0);
  Batch<T> sums[Height * Vectors];
  TILERY_DETAIL_UNROLL
  for (int i = 0; i < Height * Vectors; ++i) {
    sums[i] = Batch<T>(T{});
    if (How == Reading::packed)
      __builtin_prefetch(c.at(i / Vectors, 0) + i % Vectors * lanes<T>, 1);
  }

  for (int64 left = product.depth; left > 0; left -= stint) {
    pause();
    for (int64 p = least(left, stint); p > 0; --p, a.data += a.step, b += b_pitch) {
      Batch<T> line[Vectors];
      TILERY_DETAIL_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Stored* in = b + v * lanes<T>;
        if (How == Reading::packed && v * sizeof(Batch<T>) % 64 == 0)
          __builtin_prefetch(in + ahead * b_pitch);
        line[v] =
            How == Reading::ragged && v + 1 == Vectors ? load_as<T>(in, last) : load_as<T>(in);
      }
      TILERY_DETAIL_UNROLL
      for (int i = 0; i < Height * Vectors; ++i) {
        sums[i] =
            Lanes<Batch<T>>::mul_add(Batch<T>(*a.at(i / Vectors, 0)), line[i % Vectors], sums[i]);
      }
    }
  }

  const bool adds = product.adds;
  TILERY_DETAIL_UNROLL
  for (int i = 0; i < Height * Vectors; ++i) {
    T* out = c.at(i / Vectors, 0) + i % Vectors * lanes<T>;
    if (i % Vectors + 1 < Vectors || last == lanes<T>) {
      simd::store(out, adds ? sums[i] + simd::load(out) : sums[i]);
    } else {
      simd::store(out, adds ? sums[i] + simd::load(out, last) : sums[i], last);
    }
  }
}

/// Calls f(Int<n>, row) for runs of n rows that cover [0, rows), with n from Most down to 1.
template <int Most, class F>
void for_row_runs(int64 rows, const F& f, int64 row = 0) {
  for (; row + Most <= rows; row += Most) f(Int<Most>{}, row);
  if constexpr (Most > 1) for_row_runs<greatest(Most - 2, 1)>(rows, f, row);
}

/// b is in panels of `panel_width` columns, each row-major, that start `b_pitch` apart. The last is
/// padded to a whole vector.
template <class T>
void multiply_panels(const Product<T>& product) {
  Upcoming upcoming = product.upcoming;
  int64 pace = 0;
  if (upcoming.runs > 0) {
    pace = divide_up(upcoming.lines(), divide_up<int64>(product.rows, block_rows) *
                                           divide_up<int64>(product.columns, panel_width<T>) *
                                           divide_up(product.depth, stint));
  }
  const auto pause = [&upcoming, pace] { upcoming.fetch(pace); };
  for_row_runs<block_rows>(product.rows, [&]<int64 Height>(Int<Height>, int64 row) {
    const T* panel = static_cast<const T*>(product.b);
    int64 column = 0;
    const auto multiply = [&]<int64 Vectors>(Int<Vectors>, int64 advance) {
      multiply_block<Height, Vectors, Reading::packed>(product, row, column, panel, panel_width<T>,
                                                       pause);
      column += Vectors * lanes<T>;
      if (column < product.columns) panel += advance;
    };
    while (product.columns - column > panel_width<T> - lanes<T>)
      multiply(Int<panel_vectors>{}, product.b_pitch);
    if constexpr (panel_vectors > 2) {
      if (product.columns - column > lanes<T>) multiply(Int<2>{}, 2 * lanes<T>);
    }
    if (column < product.columns) multiply(Int<1>{}, 0);
  });
}

/// Widens `depth` rows of at most `panel_width` columns into a panel.
template <class T, class Stored>
TILERY_DETAIL_FLATTEN void pack_panel(int64 depth, int64 columns, T* panel, const Stored* b,
                                      int64 b_pitch) {
  for (int64 p = 0; p < depth; ++p, b += b_pitch, panel += panel_width<T>) {
    if (columns >= panel_width<T>) {
      TILERY_DETAIL_UNROLL
      for (int j = 0; j < panel_width<T>; j += lanes<T>) simd::store(panel + j, load_as<T>(b + j));
    } else {
      for (int j = 0; j < columns; j += lanes<T>)
        simd::store(panel + j, load_as<T>(b + j, least(static_cast<int>(columns) - j, lanes<T>)));
    }
  }
}

/// c (m x n) += a (m x k) * b (k x n), all row-major.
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
    constexpr int64 most_depth = (16 << 10) / (panel_width<T> * sizeof(T));
    alignas(64) T panel[most_depth * panel_width<T>];
    for (int64 p = 0; p < k; p += most_depth) {
      for (int64 j = 0; j < n; j += panel_width<T>) {
        const int64 depth = least(k - p, most_depth);
        const int64 columns = least<int64>(n - j, panel_width<T>);
        pack_panel(depth, columns, +panel, b + p * ldb + j, ldb);
        multiply_panels<T>({m, columns, depth, {c + j, ldc}, {a + p, lda}, panel, 0, true});
      }
    }
  }
}

}  // namespace tilery::detail::simd::inline TILERY_DETAIL_SET
