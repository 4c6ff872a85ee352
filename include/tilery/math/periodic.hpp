// Sine and cosine. xsimd picks its argument reduction by the whole batch, so that a lane's result
// would depend on its neighbours; batches are therefore computed here.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/exponential.hpp>
#include <tilery/math/lanes.hpp>

namespace tilery::detail::fn {

template <class V>
struct SineAndCosine {
  V sine;
  V cosine;
};

/// Of x - n pi / 2, which is at most pi / 4 in size. Three parts of pi / 2 are enough up to 2^16
/// for a float, and far beyond for a double, if their products are not rounded.
template <class V>
SineAndCosine<V> within_quarter(V x, V n) {
  using L = Lanes<V>;
  constexpr bool single = is_same<ElementOf<V>, float>;
  V r = L::mul_add(n, splat<V>(single ? -0x1.921fb6p+0 : -0x1.921fb54442d18p+0), x);
  r = L::mul_add(n, splat<V>(single ? 0x1.777a5cp-25 : -0x1.1a62633145c07p-54), r);
  r = L::mul_add(n, splat<V>(single ? 0x1.ee59dap-50 : 0x1.f1976b7ed8fbcp-110), r);
  const V square = r * r;
  if constexpr (single) {
    const V tail = polynomial(square, -0.166666538, 0.00833210442, -0.000195074608);
    return {L::mul_add(r * square, tail, r),
            polynomial(square, 1.0, -0.5, 0.0416666456, -0.00138872943, 2.44294188e-05)};
  } else {
    const V tail =
        polynomial(square, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800,
                   1.0 / 6227020800, -1.0 / 1307674368000, 1.0 / 355687428096000);
    return {L::mul_add(r * square, tail, r),
            polynomial(square, 1.0, -0.5, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800,
                       1.0 / 479001600, -1.0 / 87178291200, 1.0 / 20922789888000)};
  }
}

/// sin(x + Quarters * pi / 2), to 2 ulp.
template <int Quarters>
struct Sinusoid : Batched<float, double> {
  template <class V>
  TILERY_KERNEL V operator()(V x) const {
    using L = Lanes<V>;
    if constexpr (is_same<V, ElementOf<V>>) {
      return Quarters == 0 ? L::sin(x) : L::cos(x);
    } else {
      constexpr bool single = is_same<ElementOf<V>, float>;
      constexpr int sign_bit = single ? 31 : 63;
      const V reach = splat<V>(!has_fast_fma ? 0.78 : single ? 0x1p16 : 0x1p30);
      const V n = nearest_small(x, splat<V>(0.636619772367581343));
      const auto [sine, cosine] = within_quarter(x, n);
      // The low two bits count quarter turns: the first swaps the two, and the second is the sign.
      const auto quarter = L::to_word(n + splat<V>((single ? 0x1.8p23 : 0x1.8p52) + Quarters));
      const V odd = L::from_word((quarter << sign_bit) | L::to_word(splat<V>(1)));
      const V chosen = L::select(odd < splat<V>(0), cosine, sine);
      V result = L::from_word(L::to_word(chosen) ^ ((quarter >> 1) << sign_bit));
      if constexpr (Quarters == 0) result = L::select(x == splat<V>(0), x, result);
      return L::mended(result, L::fabs(x) > reach, *this, x);
    }
  }
};

using Sin = Sinusoid<0>;
using Cos = Sinusoid<1>;

}  // namespace tilery::detail::fn
