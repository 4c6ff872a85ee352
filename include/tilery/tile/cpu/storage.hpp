// On a CPU a block is one thread's work, and a tile is a row-major array on a kernel stack.
#pragma once

#include <tilery/tile/tile.hpp>

namespace tilery::detail {

struct Cpu {
  /// Vector instructions want plain numbers, and a second reduction needs no communication.
  static constexpr bool searches_in_two_passes = true;
  /// Axes of extent 1 can be added without a copy.
  static constexpr bool row_major = true;

  template <class T, class S>
  struct alignas(sizeof(T) * S::size >= 64 ? 64 : alignof(T)) Values : Array<T, S::size> {
    static_assert(sizeof(T) * S::size <= 1 << 20,
                  "on a CPU a tile has at most 1 MiB, since it lives on a stack");
  };
};

/// A kernel with pipelined inputs has a type of its own, so that it meets a GPU's rules here too.
template <bool Pipelined>
struct CpuThreadGroup : Cpu, UniformStorage<CpuThreadGroup<Pipelined>> {
  static constexpr bool pipelined = Pipelined;
};

/// Calls f(point) for each point of a box, in row-major order.
template <int A = 0, int Rank, class F>
void for_each_point(const Box<Rank>& box, const F& f, Point<Rank> point = {}) {
  for (point[A] = box[A].begin; point[A] < box[A].end; ++point[A]) {
    if constexpr (A + 1 == Rank) {
      f(point);
    } else {
      for_each_point<A + 1>(box, f, point);
    }
  }
}

/// Calls f(first point, length) for each line of a box along axis A.
template <int A, int Rank, class F>
void for_each_line(Box<Rank> box, const F& f) {
  const int length = box[A].size();
  box[A].end = box[A].begin + (length > 0 ? 1 : 0);
  for_each_point(box, [&](const Point<Rank>& first) { f(first, length); });
}

/// Where a point lies in the array of a tile of shape S. Axes of extent 1 broadcast.
template <class S>
int position(const Point<S::rank>& point) {
  int index = 0;
  for (int a = 0; a < S::rank; ++a)
    index = index * S::extent(a) + (S::extent(a) > 1 ? point[a] : 0);
  return index;
}

template <class X>
auto* address(X& tile, const Point<Plain<X>::rank>& point) {
  return tile.values_.items + position<typename Plain<X>::Shape_>(point);
}

}  // namespace tilery::detail
