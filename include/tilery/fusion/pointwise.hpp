// The pointwise schedule: each block maps one tile of its inputs to one tile of its outputs.
#pragma once

#include <tilery/fusion/frame.hpp>
#include <tilery/tile/cuda/intrinsics.hpp>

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

/// `Base` is a Frame. With `Holds`, the operands that come from far have been loaded already.
template <class Base, bool Holds = false>
class PointwiseSchedule : public Base {
 public:
  using Base::Base;

  /// outputs = f(xs...), where several outputs are a Tuple, as f's result then is.
  template <class Outputs, class F, class... Xs>
  TILERY_KERNEL void write(const Outputs& outputs, const F& f, const Xs&... xs) const {
    put_all(outputs, mapped<-1>(this->own_, f, xs...), this->own_);
    write_ends(outputs, f, xs...);
  }

 protected:
  template <class Outputs, class F, class... Xs>
  TILERY_KERNEL void write_ends(const Outputs& outputs, const F& f, const Xs&... xs) const {
    if constexpr (Base::shifted) put_all(outputs, mapped<-1>(this->ends(), f, xs...), this->ends());
  }

  /// The full tile of f(xs...) at an index, valid inside the matrix along axis A.
  template <int A, class At, class F, class... Xs>
  TILERY_KERNEL auto mapped(const At& at, const F& f, const Xs&... xs) const {
    return [&](const auto&... tiles) {
      // To save registers, the assembler would put each load off until the values before it are
      // used, and the thread would wait for memory again and again.
      if constexpr (!Holds) gpu::end_basic_block();
      return map_resident(Bounded<F>{f}, this->template bounds<A>(at), tiles...);
    }(this->fetch(xs, at)...);
  }

  template <class Outputs, class X, class At>
  TILERY_KERNEL void put_all(const Outputs& outputs, const X& tile, const At& at) const {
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
