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

template <class X, class W, class T>
void load_values(Cpu /*storage*/, X& tile, const W& window, T border) {
  if (!W::Addressing::strided || !is_full(tile, window.valid)) {
    for (T& element : tile.values_.items) element = border;
  }
  for_each_run(window, [&](const Point<X::rank>& first, int64 offset, int length) {
    const auto* memory = reinterpret_cast<const T*>(window.view.data_ + offset);
    copy_run(address(tile, first), memory, length, memory);
  });
}

template <class X, class W>
void store_values(Cpu /*storage*/, const X& tile, const W& window) {
  for_each_run(window, [&](const Point<X::rank>& first, int64 offset, int length) {
    auto* memory = reinterpret_cast<Element<X>*>(window.view.data_ + offset);
    copy_run(memory, address(tile, first), length, memory);
  });
}

}  // namespace tilery::detail
