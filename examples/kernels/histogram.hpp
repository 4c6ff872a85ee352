// Adds to `counts` the number of values in each of its equal bins over [low, high). The first and
// last bins also take whatever lies beyond them.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <int Size>
struct Histogram {
  TILERY_KERNEL void operator()(auto block, auto x, auto counts, float low, float high) const {
    const auto bins = static_cast<int>(counts.extent(0));
    auto values = block.load(x, ty::shape<Size>, block.id(0));
    auto bin = ty::cast<int>((values - low) / (high - low) * bins);
    block.atomic_add(counts, 1, ty::clamp(bin, 0, bins - 1));
  }
};
