// How the producers of a pipeline copy a tile that the copy engine cannot.
#pragma once

#include <tilery/tile/cuda/staged.hpp>
#include <tilery/tile/window.hpp>

namespace tilery::detail {

/// Each of the producers arrives once on `full`, when its part of the tile has landed.
template <class T, class S, class V>
TILERY_KERNEL void copy_by_threads(const Window<V, S, true>& window, uint8* slot, int thread,
                                   uint64* full) {
  using Stored = Stage<T, S>;
  TILERY_NO_UNROLL
  for (int i = thread; i < S::size; i += producer_threads) {
    const Point<2> point{{i / Stored::columns, i % Stored::columns}};
    T value{};
    if (window.valid[0].contains(point[0]) && window.valid[1].contains(point[1])) {
      const Address at = window.locate(point);
      if (at.present) value = window.view.data_[at.offset];
    }
    *Stored::at(slot, point[0], point[1]) = value;
  }
  gpu::fence_async();
  gpu::arrive(full);
}

}  // namespace tilery::detail
