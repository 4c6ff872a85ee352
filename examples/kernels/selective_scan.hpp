// Mamba's selective scan: h[t] = exp(dt[t] a) h[t - 1] + dt[t] u[t] b[t], and y[t] = c[t] . h[t].
// `u`, `dt` and `y` are (channel, time), `a` is (channel, state), and `b` and `c` are (state,
// time). Launch a block for each channel.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <int States, int Chunk>
struct SelectiveScan {
  TILERY_KERNEL void operator()(auto block, auto u, auto dt, auto a, auto b, auto c, auto y) const {
    using Step = ty::Tuple<float, float>;
    const auto chain = [](Step earlier, Step later) {
      const auto [a0, b0] = earlier;
      const auto [a1, b1] = later;
      return Step{a0 * a1, b0 * a1 + b1};
    };
    const auto channel = block.id(0);
    const auto form = block.full(ty::shape<States, Chunk>, 0.0F);
    const auto row = ty::like(form, ty::shape<1, Chunk>);
    auto state = block.full(ty::like(form, ty::shape<States, 1>), 0.0F);
    const auto rates =
        state + ty::transpose(block.load(a, ty::shape<1, States>, channel, 0, ty::outside(0)));
    for (int i = 0; i < ty::ceil_divide(u.extent(1), Chunk); ++i) {
      const auto step = block.load(dt, row, channel, i, ty::outside(0));
      const auto input = step * block.load(u, row, channel, i, ty::outside(0));
      const auto terms = ty::make_tuple(ty::approx::exp(rates * step),
                                        input * block.load(b, form.shape(), 0, i, ty::outside(0)));
      const auto [decay, local] = ty::scan(terms, ty::axis<1>, Step{1.0F, 0.0F}, chain);
      const auto h = ty::fma(decay, state, local);
      state = ty::extract(h, ty::shape<States, 1>, 0, Chunk - 1);
      block.store(y, ty::sum(h * block.load(c, form.shape(), 0, i), ty::axis<0>), channel, i);
    }
  }
};
