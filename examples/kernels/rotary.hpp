// Rotary position embedding of (tokens, heads, 2 * Half), in place. Element i of a head and element
// i + Half turn together by the angle position * base^(-i / Half).
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <int Heads, int Half>
struct Rotary {
  TILERY_KERNEL void operator()(auto block, auto x, auto positions, float base) const {
    TILERY_ASSERT(x.extent(2) == 2 * Half);
    const auto token = block.id(0);
    const auto heads = block.id(1);
    auto first = block.load(x, ty::shape<Heads, Half>, token, heads, 0);
    auto second = block.load(x, ty::shape<Heads, Half>, token, heads, 1);
    auto frequency = ty::pow(base, ty::iota(first, ty::axis<1>) / -float{Half});
    auto angle = frequency * block.read(positions, token);
    auto cos = ty::cos(angle);
    auto sin = ty::sin(angle);
    block.store(x, ty::fma(first, cos, -second * sin), token, heads, 0);
    block.store(x, ty::fma(first, sin, second * cos), token, heads, 1);
  }
};
