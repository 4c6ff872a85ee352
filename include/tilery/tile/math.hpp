// Mathematical functions of tiles.
#pragma once

#include <tilery/math/exponential.hpp>
#include <tilery/tile/promotion.hpp>

namespace tilery {

template <detail::TileLike X>
TILERY_KERNEL auto exp(const X& x) {
  return detail::apply_real(detail::fn::Exp{}, x);
}

}  // namespace tilery
