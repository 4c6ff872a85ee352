// Reductions and scans on a CPU.
#pragma once

#include <algorithm>

#include <tilery/tile/cpu/lookahead.hpp>
#include <tilery/tile/cpu/simd.hpp>
#include <tilery/tile/cpu/storage.hpp>

namespace tilery::detail {

/// A tile as (outer, extent, inner) around axis A.
template <class X, int A>
struct Around {
  static constexpr int outer = product_of(ints_of(typename X::Shape_{}), 0, A);
  static constexpr int extent = X::extent(A);
  static constexpr int inner = product_of(ints_of(typename X::Shape_{}), A + 1, X::rank);
};

/// Folds `count` rows into `total`, halving long runs so that rounding errors grow with log(count).
template <int Inner, class T, class R>
void fold_rows(T* total, const T* rows, int count, const R& reducer) {
  if (count <= 32) {
    for (int i = 0; i < count; ++i, rows += Inner) {
      simd::map(reducer.combine, Inner, total, static_cast<const T*>(total), rows);
    }
    return;
  }
  T second[Inner];
  for (T& element : second) element = reducer.identity;
  const int64 half = count / 2;
  fold_rows<Inner>(total, rows, count / 2, reducer);
  fold_rows<Inner>(+second, rows + half * Inner, count - count / 2, reducer);
  fold_rows<Inner>(total, +second, 1, reducer);
}

/// As simd::fold, for a `count` of at most `Extent`, and fetching as it goes.
template <int Extent, class T, class R>
TILERY_DETAIL_FLATTEN T fold_line(const T* line, int count, const R& reducer) {
  if constexpr (Extent == 1) {
    return *line;
  } else if constexpr (simd::TakesBatches<decltype(reducer.combine), T> && Extent >= strip_length) {
    if (count > Extent) __builtin_unreachable();
    Fetches fetches = lookahead.take(count / strip_length);
    const auto fetch = [&](int64 i, int k, auto... /*batch*/) {
      if (k == 3 && (simd::chunk<T> == strip_length || i % strip_length == 0)) fetches.next();
    };
    return simd::fold_pairwise<T>(reducer.combine, count, [&](int64 begin, int64 end) {
      return simd::fold_batches(
          reducer.combine, reducer.identity, begin, end, [](simd::Batch<T> x) { return x; }, fetch,
          line);
    });
  } else {
    return simd::fold(reducer.combine, reducer.identity, count, line);
  }
}

template <class Partial, class X, int A, class R>
void fold_values(Cpu /*storage*/, Partial& partial, const X& tile, Axis<A> /*axis*/,
                 const R& reducer) {
  using Parts = Around<X, A>;
  const Interval valid = tile.valid_[A];
  if (valid.size() == 0) return;
  for (int64 o = 0; o < Parts::outer; ++o) {
    auto* total = partial.values_.items + o * Parts::inner;
    const auto* first = tile.values_.items + (o * Parts::extent + valid.begin) * Parts::inner;
    if constexpr (Parts::inner == 1) {
      *total = reducer.combine(*total, fold_line<Parts::extent>(first, valid.size(), reducer));
    } else {
      fold_rows<Parts::inner>(total, first, valid.size(), reducer);
    }
  }
}

template <class X, int A, class R>
void join_values(Cpu /*storage*/, X& /*partial*/, Axis<A> /*axis*/, const R& /*reducer*/) {}

template <class X, int A, class R>
void scan_values(Cpu /*storage*/, X& result, const X& tile, Axis<A> /*axis*/, const R& reducer) {
  using Parts = Around<X, A>;
  result.values_ = tile.values_;
  for (int64 o = 0; o < Parts::outer; ++o) {
    for (int i = tile.valid_[A].begin + 1; i < tile.valid_[A].end; ++i) {
      auto* row = result.values_.items + (o * Parts::extent + i) * Parts::inner;
      const auto* own = row;
      if constexpr (Parts::inner == 1) {
        *row = reducer.combine(own[-1], *own);
      } else {
        simd::map(reducer.combine, Parts::inner, row, own - Parts::inner, own);
      }
    }
  }
}

/// Sorts the valid part of each line, and moves it to the line's start.
template <class X, int A, class IsBitonic, class Before>
void order_values(Cpu /*storage*/, X& tile, Axis<A> /*axis*/, IsBitonic /*shape*/,
                  const Before& before) {
  constexpr int64 step = Around<X, A>::inner;
  for_each_line<A>(tile.valid_, [&](Point<X::rank> first, int length) {
    Element<X> line[X::extent(A)];
    for (int i = 0; i < length; ++i) line[i] = address(tile, first)[i * step];
    std::sort(line, line + length, before);
    first[A] = 0;
    for (int i = 0; i < length; ++i) address(tile, first)[i * step] = line[i];
  });
}

template <class X, int A, class R>
void sort_values(Cpu storage, X& tile, Axis<A> axis, const R& order) {
  order_values(storage, tile, axis, false,
               [&](auto a, auto b) { return order.combine(a, b).index != b.index; });
}

}  // namespace tilery::detail
