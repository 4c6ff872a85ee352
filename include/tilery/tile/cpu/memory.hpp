// Loads and stores on a CPU.
#pragma once

#include <tilery/tile/cpu/elementwise.hpp>
#include <tilery/tile/window.hpp>

namespace tilery::detail {

/// Calls run(first point, location, length) for pieces of the window's valid part that are
/// consecutive both in the tile and in memory.
template <class W, class Run>
void for_each_run(const W& window, const Run& run) {
  constexpr int last = W::View::rank - W::leading - 1;
  const auto& addressing = window.view.addressing_;
  for_each_line<last>(window.valid, [&](Point<last + 1> point, int length) {
    const int end = point[last] + length;
    if constexpr (W::Addressing::strided) {
      const int64 stride = addressing.strides()[W::View::rank - 1];
      Address at = window.locate(point);
      if (stride == 1) return run(point, at, length);
      for (; point[last] < end; ++point[last], at.offset += stride) run(point, at, 1);
    } else {
      while (point[last] < end) {
        const int64 column = window.coordinate(point)[W::View::rank - 1];
        const int step = least(addressing.widest - static_cast<int>(column % addressing.widest),
                               end - point[last]);
        run(point, window.locate(point), step);
        point[last] += step;
      }
    }
  });
}

template <class X, class W, class T>
void load_values(Cpu /*home*/, X& tile, const W& window, T border) {
  if (!W::Addressing::strided || !is_full(tile, window.valid)) {
    for (T& element : tile.values_.items) element = border;
  }
  for_each_run(window, [&](const Point<X::rank>& first, Address at, int length) {
    if (!at.present) return;
    __builtin_memcpy(address(tile, first), window.view.data_ + at.offset, sizeof(T) * length);
  });
}

template <class X, class W>
void store_values(Cpu /*home*/, const X& tile, const W& window) {
  for_each_run(window, [&](const Point<X::rank>& first, Address at, int length) {
    if (!at.present) return;
    __builtin_memcpy(window.view.data_ + at.offset, address(tile, first),
                     sizeof(Element<X>) * length);
  });
}

}  // namespace tilery::detail
