// The pointwise schedule: each block maps one tile of its inputs to one tile of its outputs.
#pragma once

#include <tilery/kernels/frame.hpp>

namespace tilery::detail::kernels {

/// A scalar function that is also given the element of `bounds`.
template <class F>
struct Bounded {
  F f;

  template <class... Ts>
  TILERY_KERNEL auto operator()(bool /*bounds*/, Ts... values) const {
    return f(values...);
  }
};

template <class Context, class S, int Divisor, bool Shifted>
class PointwiseSchedule : public Frame<Context, S, Divisor, Shifted> {
  using Base = Frame<Context, S, Divisor, Shifted>;

 public:
  using Base::Base;

  /// outputs = f(xs...), where several outputs are a Tuple, as f's result then is.
  template <class Outputs, class F, class... Xs>
  TILERY_KERNEL void write(const Outputs& outputs, const F& f, const Xs&... xs) const {
    put_all(outputs, mapped<-1>(this->own_, f, xs...), this->own_);
  }

 protected:
  /// The full tile of f(xs...) at an index, valid inside the matrix along axis A.
  template <int A, class F, class... Xs>
  TILERY_KERNEL auto mapped(const Coordinate<2>& at, const F& f, const Xs&... xs) const {
    return map_resident(Bounded<F>{f}, this->template bounds<A>(at), this->fetch(xs, at)...);
  }

  template <class Outputs, class X>
  TILERY_KERNEL void put_all(const Outputs& outputs, const X& tile, const Coordinate<2>& at) const {
    if constexpr (is_tuple<Outputs>) {
      unpack(outputs, [&](const auto&... ys) {
        unpack(unzip(tile), [&](const auto&... tiles) { (this->put(ys, tiles, at), ...); });
      });
    } else {
      this->put(outputs, tile, at);
    }
  }
};

}  // namespace tilery::detail::kernels
