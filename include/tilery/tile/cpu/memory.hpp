// Loads and stores on a CPU.
#pragma once

#include <tilery/tile/cpu/elementwise.hpp>
#include <tilery/tile/window.hpp>

namespace tilery::detail {

/// Calls run(first point, offset, length) for pieces of the window's valid part that are in memory,
/// and consecutive both there and in the tile.
template <class W, class Run>
void for_each_run(const W& window, const Run& run) {
  constexpr int last = W::View::rank - W::leading - 1;
  for_each_line<last>(window.valid, [&](Point<last + 1> point, int length) {
    int& column = point[last];
    int end = column + length;
    const auto locate = [&](int at) {
      auto other = point;
      other[last] = at;
      return window.locate(other);
    };
    if constexpr (W::Addressing::affine) {
      while (column < end && !locate(column).present) ++column;
      if (column == end) return;
      while (!locate(end - 1).present) --end;
      const int64 first = locate(column).offset;
      const int64 stride = end - column > 1 ? locate(column + 1).offset - first : 1;
      if (stride == 1) return run(point, first, end - column);
      for (int i = 0; column < end; ++column, ++i) run(point, first + i * stride, 1);
    } else {
      const int widest = window.view.addressing_.widest;
      while (column < end) {
        const auto done =
            static_cast<int>(window.coordinate(point)[W::View::rank - 1] & (widest - 1));
        const int step = least(widest - done, end - column);
        if (const Address at = locate(column); at.present) run(point, at.offset, step);
        column += step;
      }
    }
  });
}

/// Copies a run between a tile and `memory`, which is one of the two. It also fetches the run that
/// follows in memory, which the next tile most often has: a processor finds a stream only after
/// some misses, and loses it at each page.
template <class T>
void copy_run(T* to, const T* from, int length, const T* memory) {
  const auto* next = reinterpret_cast<const char*>(memory + length);
  simd::copy(length, to, from, [next](int64 done) { __builtin_prefetch(next + done, 0, 2); });
}

/// As copy_run, for a whole row. It leaves the fetching to later passes if it can, and fetches
/// nothing unless `more` of the view follows.
template <int Length, class T>
TILERY_DETAIL_FLATTEN void copy_row(T* to, const T* from, const T* memory, bool more) {
  if (Length < strip_length || (more && !lookahead.want(memory + Length, sizeof(T) * Length)))
    return copy_run(to, from, Length, memory);
  for_each_strip<Length>([=](int64 first, int64 count) {
    __builtin_memcpy(static_cast<void*>(to + first), from + first, sizeof(T) * count);
  });
}

/// Whether the types show that tile X lies along one row of memory.
template <class X, class W>
inline constexpr bool is_row =
    W::Addressing::unit_stride && W::follows_view && X::Shape_::size == X::extent(W::fastest);

/// Whether the view goes on beyond a window of that kind, along any axis.
template <class X, class W>
inline bool has_more(const W& window) {
  bool more = false;
  TILERY_DETAIL_UNROLL
  for (int a = 0; a < W::View::rank; ++a) {
    const int extent = a == W::Addressing::fastest ? X::Shape_::size : 1;
    more = more || window.origin[a] + extent < window.view.addressing_.extents()[a];
  }
  return more;
}

// The general ways take a copy of the window, so that the caller's can stay in registers. In memory
// it would be written in narrow stores and read in wide loads, which wait for all earlier stores.

template <class X, class W, class T>
[[gnu::noinline]] void load_runs(X& tile, W window, T border) {
  if (!W::Addressing::strided || !is_full(tile, window.valid)) {
    for (T& element : tile.values_.items) element = border;
  }
  for_each_run(window, [&](const Point<X::rank>& first, int64 offset, int length) {
    const auto* memory = reinterpret_cast<const T*>(window.view.data_ + offset);
    copy_run(address(tile, first), memory, length, memory);
  });
}

template <class X, class W>
[[gnu::noinline]] void store_runs(const X& tile, W window) {
  for_each_run(window, [&](const Point<X::rank>& first, int64 offset, int length) {
    auto* memory = reinterpret_cast<Element<X>*>(window.view.data_ + offset);
    copy_run(memory, address(tile, first), length, memory);
  });
}

template <class X, class W, class T>
inline void load_values(Cpu /*storage*/, X& tile, const W& window, T border) {
  if constexpr (is_row<X, W>) {
    if (is_full(tile, window.valid)) {
      const auto* memory = reinterpret_cast<const T*>(window.view.data_ + window.locate({}).offset);
      return copy_row<X::Shape_::size>(+tile.values_.items, memory, memory, has_more<X>(window));
    }
  }
  load_runs(tile, window, border);
}

template <class X, class W>
inline void store_values(Cpu /*storage*/, const X& tile, const W& window) {
  if constexpr (is_row<X, W>) {
    if (is_full(tile, window.valid)) {
      auto* memory = reinterpret_cast<Element<X>*>(window.view.data_ + window.locate({}).offset);
      return copy_row<X::Shape_::size>(memory, +tile.values_.items, memory, has_more<X>(window));
    }
  }
  store_runs(tile, window);
}

}  // namespace tilery::detail
