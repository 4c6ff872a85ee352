// The five-point Laplacian. `padded` is the image with a border of one zero on every side.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <int Rows, int Cols>
struct Laplacian {
  TILERY_KERNEL void operator()(auto block, auto padded, auto y) const {
    const auto top = block.id(1) * Rows;
    const auto left = block.id(0) * Cols;
    const auto at = [&](int down, int right) {
      return block.load_at(padded, ty::shape<Rows, Cols>, top + 1 + down, left + 1 + right);
    };
    const auto around = at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1);
    block.store_at(y, ty::fma(-4, at(0, 0), around), top, left);
  }
};
