// Products with few rows. Memory sets their speed, so b is widened in registers and never packed.
#pragma once

#include <algorithm>

#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/cpu/simd_matmul.hpp>

#include "cpu/matrix_routines.hpp"

namespace tilery::detail::evaluator {

template <class T>
T sum_of_lanes(simd::Batch<T> batch) {
  T lanes[simd::lanes<T>];
  simd::store(+lanes, batch);
  return simd::fold_tree<simd::lanes<T>>(fn::Add{}, +lanes);
}

/// Columns past the product's edge repeat the last, and are dropped. It fetches what lies
/// `ahead` elements further on in b.
template <int Rows, int Columns, class T, class Stored>
TILERY_DETAIL_FLATTEN void dot_block(const Product<T>& product, int64 row, int64 column,
                                     int64 ahead) {
  using Batch = simd::Batch<T>;
  const int64 last = product.columns - 1;
  const Strided<const T> a = product.a.from(row, 0);
  const Stored* b[Columns];
  TILERY_DETAIL_UNROLL
  for (int j = 0; j < Columns; ++j)
    b[j] = static_cast<const Stored*>(product.b) + std::min(column + j, last) * product.b_pitch;
  Batch sums[Rows * Columns];
  TILERY_DETAIL_UNROLL
  for (int i = 0; i < Rows * Columns; ++i) sums[i] = Batch(T{});

  const auto add = [&](int64 p, auto... count) {
    Batch line[Columns];
    TILERY_DETAIL_UNROLL
    for (int j = 0; j < Columns; ++j) {
      __builtin_prefetch(b[j] + p + ahead, 0, 2);
      line[j] = simd::load_as<T>(b[j] + p, count...);
    }
    TILERY_DETAIL_UNROLL
    for (int i = 0; i < Rows * Columns; ++i) {
      sums[i] = Lanes<Batch>::mul_add(simd::load(a.at(i / Columns, 0) + p, count...),
                                      line[i % Columns], sums[i]);
    }
  };
  int64 p = 0;
  for (; p + simd::lanes<T> <= product.depth; p += simd::lanes<T>) add(p);
  if (p < product.depth) add(p, static_cast<int>(product.depth - p));

  TILERY_DETAIL_UNROLL
  for (int i = 0; i < Rows * Columns; ++i) {
    if (column + i % Columns > last) continue;
    T& out = *product.c.at(row + i / Columns, column + i % Columns);
    out = sum_of_lanes(sums[i]) + (product.adds ? out : T{});
  }
}

template <class T, class Stored>
void multiply_by_dots(const Product<T>& product) {
  constexpr int columns = simd::register_count >= 32 ? 4 : 3;
  // The same place in later columns, at least a page of work away.
  const int64 block_bytes = columns * product.depth * int64{sizeof(Stored)};
  const int64 ahead = divide_up<int64>(4096, block_bytes) * columns * product.b_pitch;
  for (int64 column = 0; column < product.columns; column += columns) {
    simd::for_row_runs<4>(product.rows, [&]<int64 Rows>(Int<Rows>, int64 row) {
      dot_block<Rows, columns, T, Stored>(product, row, column, ahead);
    });
  }
}

template <class T, class Stored>
void multiply_streams(const Product<T>& whole) {
  constexpr int64 streams = 8;  // as many as a processor follows well
  constexpr int lanes = simd::lanes<T>;
  Product<T> product = whole;
  for (int64 p = 0; p < whole.depth; p += streams, product.adds = true) {
    product.depth = std::min(whole.depth - p, streams);
    product.a = whole.a.from(0, p);
    const Stored* b = static_cast<const Stored*>(whole.b) + p * whole.b_pitch;
    simd::for_row_runs<4>(whole.rows, [&]<int64 Rows>(Int<Rows>, int64 row) {
      constexpr int vectors = Rows > 2 ? simd::panel_vectors : 4;
      int64 j = 0;
      for (; j + vectors * lanes <= whole.columns; j += vectors * lanes)
        simd::multiply_block<Rows, vectors, simd::Reading::in_place>(product, row, j, b + j,
                                                                     whole.b_pitch, [] {});
      for (; j < whole.columns; j += lanes)
        simd::multiply_block<Rows, 1, simd::Reading::ragged>(product, row, j, b + j, whole.b_pitch,
                                                             [] {});
    });
  }
}

}  // namespace tilery::detail::evaluator
