// mma on a GPU: by warpgroups, else by warps, else by threads. The last two read a staged operand
// where it lies, and one in registers from scratch memory, a round of K at a time.
#pragma once

#include <tilery/tile/cuda/mma_computed.hpp>
#include <tilery/tile/cuda/mma_thread.hpp>
#include <tilery/tile/cuda/mma_warp.hpp>
#include <tilery/tile/cuda/mma_warpgroup.hpp>
#include <tilery/tile/cuda/rearrange.hpp>

namespace tilery::detail {

/// `Rounded` allows TF32.
template <bool Rounded, class C, class A, class B>
class BlockProduct {
  using ThreadGroup = ThreadGroupOf<C>;
  using T = Element<A>;
  static constexpr int m = A::extent(0);
  static constexpr int k = A::extent(1);
  static constexpr int n = B::extent(1);
  static constexpr int warp_rows = matrix_warps(m, n, ThreadGroup::geometry()).rows;
  static constexpr bool suits_warps = gpu::has_warp_mma && (is_float<T> || sizeof(T) == 1) &&
                                      (Rounded || !is_same<T, float>) && warp_rows > 0 &&
                                      k % warp_depth<T> == 0;
  static constexpr bool in_place =
      suits_warps && !is_staged<A> &&
      A::Storage_::spread ==
          fragment_spread(m, k, {greatest(warp_rows, 1), 1}, ThreadGroup::geometry());

  // Rows in scratch memory are whole 16-byte vectors, and have a spare one so that they start in
  // different banks.
  static constexpr int vector = 16 / sizeof(T);
  static constexpr int left_pitch = is_staged<A> || in_place ? 0 : round_up(m, vector) + vector;
  static constexpr int right_pitch = is_staged<B> ? 0 : round_up(n, vector) + vector;
  static constexpr int pitches = left_pitch + right_pitch;
  static constexpr int fit = pitches == 0 ? k : max_scratch / sizeof(T) / greatest(pitches, 1);
  static_assert(fit >= (in_place ? warp_depth<T> : 1), "mma: the tile is too large");
  static constexpr bool by_warps = suits_warps && fit >= warp_depth<T>;
  /// The K of a round is a power of two, unless there is only one round, so that every round starts
  /// on a vector.
  static constexpr int round = k <= fit ? k : ceil_power_of_two(fit + 1) / 2;

 public:
  TILERY_KERNEL static void run(C& c, const A& a, const B& b, Interval common) {
    // A staged tile is zero outside its own validity, so only unequal intervals of K need masks.
    const bool masked =
        (is_staged<A> && !(a.valid_[1] == common)) || (is_staged<B> && !(b.valid_[0] == common));
    gpu::note<by_warps ? gpu::Note::mma_sync : gpu::Note::fma, m, n, k>();
    if constexpr (pitches > 0) gpu::note<gpu::Note::operand, k * pitches * sizeof(T)>();
    add_from<0>(c, prepared<1>(a, common), prepared<0>(b, common), common, masked);
  }

 private:
  template <int Inner, class X>
  TILERY_KERNEL static auto prepared(const X& x, Interval common) {
    if constexpr (is_staged<X>) {
      return StagedOperand<X, Inner, typename C::Storage_>(x);
    } else if constexpr (Inner == 1 && in_place) {
      HeldOperand<X> held{x};
      if (common.size() < k || x.valid_[0].size() < m)
        held.tile.values_ = zeroed<1>(x, common).values_;
      return held;
    } else {
      return zeroed<Inner>(x, common);
    }
  }

  template <int First, int Inner, int Pitch, class X>
  TILERY_KERNEL static auto published(const X& x) {
    if constexpr (Pitch == 0) {
      return x;
    } else {
      T* const buffer = scratch<T, round * pitches>() + (Inner == 1 ? 0 : round * left_pitch);
      using Pitches = If<Inner == 1, Sequence<1, Pitch>, Sequence<Pitch, 1>>;
      publish<false, (ThreadGroup::cluster > 1)>(piece<0>(x, Pitches{}, 0), buffer, First * Pitch,
                                                 least(round, k - First) * Pitch);
      return ScratchOperand<T, Pitch>{buffer, First};
    }
  }

  template <int First, class X, class Y>
  TILERY_KERNEL static void add_from(C& c, const X& a, const Y& b, Interval common, bool masked) {
    if constexpr (pitches > 0) ThreadGroup::wait();
    auto left = published<First, 1, left_pitch>(a);
    auto right = published<First, 0, right_pitch>(b);
    if constexpr (pitches > 0) ThreadGroup::wait();
    using Product = If<by_warps, WarpProduct<T, C, decltype(left), decltype(right)>,
                       ThreadProduct<T, C, decltype(left), decltype(right)>>;
    constexpr int count = least(round, k - First);
    if (!masked) {
      Product::template add<false, count>(c, left, right, First, common);
    } else if constexpr (is_staged<A> || is_staged<B>) {
      Product::template add<true, count>(c, left, right, First, common);
    }
    if constexpr (First + round < k) add_from<First + round>(c, a, b, common, masked);
  }
};

template <class ThreadGroup, Spread P, class C, class A, class B>
TILERY_KERNEL void multiply_values(InRegisters<ThreadGroup, P> /*storage*/, C& c, const A& a,
                                   const B& b, Interval common) {
  using Product = WarpgroupProduct<A, B>;
  if constexpr (Product::possible()) {
    Product::run(c, a, b, common);
  } else if constexpr (ComputedProduct<A, B>::possible()) {
    ComputedProduct<A, B>::run(c, a, b, common);
  } else {
    BlockProduct<false, C, A, B>::run(c, a, b, common);
  }
}

template <class ThreadGroup, Spread P, class C, class A, class B>
TILERY_KERNEL void multiply_values(InRegisters<ThreadGroup, P> /*storage*/, C& c, const A& a,
                                   const B& b, Interval common, Tf32 /*option*/) {
  BlockProduct<true, C, A, B>::run(c, a, b, common);
}

/// These options allow what wgmma does to floats and to fp8.
template <class ThreadGroup, Spread P, class C, class A, class B, class Option>
  requires(is_one_of<Option, TruncatedTf32, FastFp8>)
TILERY_KERNEL void multiply_values(InRegisters<ThreadGroup, P> storage, C& c, const A& a,
                                   const B& b, Interval common, Option /*option*/) {
  if constexpr (WarpgroupProduct<A, B>::template possible<true>()) {
    WarpgroupProduct<A, B>::run(c, a, b, common);
  } else if constexpr (is_same<Option, TruncatedTf32>) {
    multiply_values(storage, c, a, b, common, Tf32{});
  } else {
    multiply_values(storage, c, a, b, common);
  }
}

}  // namespace tilery::detail
