// Sine and cosine. xsimd picks its argument reduction by the whole batch, so that a lane's result
// would depend on its neighbours; batches of float are therefore computed here.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/exponential.hpp>
#include <tilery/math/lanes.hpp>

namespace tilery::detail::fn {

/// sin(x + Quarters * pi / 2), to 2 ulp.
template <int Quarters>
struct Sinusoid : Batched<float> {
  template <class V>
  TILERY_KERNEL V operator()(V x) const {
    using L = Lanes<V>;
    if constexpr (is_same<V, ElementOf<V>>) {
      return Quarters == 0 ? L::sin(x) : L::cos(x);
    } else {
      // Three floats of pi / 2 are enough up to 2^16, if their products are not rounded.
      const V reach = splat<V>(has_fast_fma ? 0x1p16 : 0.78);
      const V n = nearest_small(x, splat<V>(0.636619772367581343));
      V r = L::mul_add(n, splat<V>(-0x1.921fb6p+0), x);
      r = L::mul_add(n, splat<V>(0x1.777a5cp-25), r);
      r = L::mul_add(n, splat<V>(0x1.ee59dap-50), r);
      const V square = r * r;
      const V sine = L::mul_add(
          r * square, polynomial(square, -0.166666538, 0.00833210442, -0.000195074608), r);
      const V cosine = polynomial(square, 1.0, -0.5, 0.0416666456, -0.00138872943, 2.44294188e-05);
      // The low two bits count quarter turns: the first swaps the two, and the second is the sign.
      const auto quarter = L::to_word(n + splat<V>(0x1.8p23 + Quarters));
      const V odd = L::from_word((quarter << 31) | L::to_word(splat<V>(1)));
      const V chosen = L::select(odd < splat<V>(0), cosine, sine);
      V result = L::from_word(L::to_word(chosen) ^ ((quarter >> 1) << 31));
      if constexpr (Quarters == 0) result = L::select(x == splat<V>(0), x, result);
      return L::mended(result, L::fabs(x) > reach, *this, x);
    }
  }
};

using Sin = Sinusoid<0>;
using Cos = Sinusoid<1>;

}  // namespace tilery::detail::fn
