// mma on a GPU. Operands that wgmma cannot take go through scratch memory, K slowest, a round of K
// at a time: to mma.sync if they are 16-bit floats, and otherwise to multiply-adds.
#pragma once

#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/cuda/mma_warpgroup.hpp>
#include <tilery/tile/cuda/rearrange.hpp>
#include <tilery/tile/cuda/warp_ptx.hpp>

namespace tilery::detail {

/// c += the product of `depth` rows of `left` (K, M) and `right` (K, N), by each warp's matrix
/// unit.
template <int LeftPitch, int RightPitch, class C, class T>
TILERY_KERNEL void multiply_by_warps(C& c, const T* left, const T* right, int depth) {
  const SeatOf<C> seat;
  const int lane = static_cast<int>(TeamOf<C>::index(Unit::lane));
  left += (lane % 8 + lane / 16 * 8) * LeftPitch + seat.origin[0] - lane / 4 + lane / 8 % 2 * 8;
  right += lane % 16 * RightPitch + seat.origin[1] - lane % 4 * 2;
  TILERY_NO_UNROLL
  for (int k = 0; k < depth; k += 16, left += 16 * LeftPitch, right += 16 * RightPitch) {
    Array<uint32, 4> band{};
    TILERY_UNROLL
    for (int v = 0; v < C::Home_::values; v += 4) {
      const Point<2> step = seat.step(v);
      if (step[1] == 0) band = gpu::load_blocks<4>(left + step[0]);
      gpu::warp_mma<T>(c.values_.items + v, band, gpu::load_blocks<2>(right + step[1]));
    }
  }
}

template <int LeftPitch, int RightPitch, class C, class T>
TILERY_KERNEL void multiply_by_threads(C& c, const T* left, const T* right, int depth) {
  using Sum = Element<C>;
  const SeatOf<C> seat;
  TILERY_NO_UNROLL
  for (int k = 0; k < depth; ++k, left += LeftPitch, right += RightPitch) {
    TILERY_UNROLL
    for (int v = 0; v < C::Home_::values; ++v) {
      if (!seat.exists(v)) continue;
      const Point<2> at = seat.point(v);
      c.values_.set(v,
                    fn::Fma{}(convert<Sum>(left[at[0]]), convert<Sum>(right[at[1]]), c.values_[v]));
    }
  }
}

template <class Team, Spread P, class C, class A, class B>
TILERY_KERNEL void multiply_values(InRegisters<Team, P> /*home*/, C& c, const A& a, const B& b,
                                   Interval common) {
  using Product = WarpgroupProduct<A, B>;
  if constexpr (Product::possible()) {
    Product::run(c, a, b, common);
  } else {
    using T = Element<A>;
    // Rows of whole 16-byte vectors, one more than needed so that they start in different banks.
    constexpr int vector = 16 / sizeof(T);
    constexpr int left_pitch = round_up(Product::m, vector) + vector;
    constexpr int right_pitch = round_up(Product::n, vector) + vector;
    constexpr int fit = max_scratch / sizeof(T) / (left_pitch + right_pitch);
    static_assert(fit > 0, "mma: the tile is too large");
    constexpr bool by_warps = gpu::has_warp_mma && is_one_of<T, half, bfloat16> &&
                              Product::warp_rows > 0 && Product::k % 16 == 0 && fit >= 16;
    constexpr int round = least(+Product::k, by_warps ? fit / 16 * 16 : fit);
    constexpr bool remote = Team::cluster > 1;
    T* const left = scratch<T, round*(left_pitch + right_pitch)>();
    T* const right = left + round * left_pitch;
    const auto first = zeroed<1>(a, common);
    const auto second = zeroed<0>(b, common);
    TILERY_UNROLL
    for (int k = 0; k < Product::k; k += round) {
      const int depth = least(round, Product::k - k);
      Team::wait();
      publish<false, remote>(piece<0>(first, Sequence<1, left_pitch>{}, 0), left, k * left_pitch,
                             depth * left_pitch);
      publish<false, remote>(piece<0>(second, Sequence<right_pitch, 1>{}, 0), right,
                             k * right_pitch, depth * right_pitch);
      Team::wait();
      if constexpr (by_warps) {
        multiply_by_warps<left_pitch, right_pitch>(c, left, right, depth);
      } else {
        multiply_by_threads<left_pitch, right_pitch>(c, left, right, depth);
      }
    }
  }
}

}  // namespace tilery::detail
