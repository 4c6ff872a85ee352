// A main loop that multiplies floats on bfloat16 tensor cores, and loses no accuracy.
//
// Each operand comes as three planes of bfloat16 that add up to it exactly, times `plane_scale`.
// The first plane is the scaled float, rounded, and each later one is what is left, rounded.
#pragma once

#include <tilery/kernels/matmul.hpp>

namespace tilery::kernels {

/// It makes every bit of a subnormal float a normal bfloat16.
inline constexpr float plane_scale = 0x1p24F;

/// `a` and `b` are partitions of the floats themselves, not pipelined, in tiles of a K that divides
/// the planes'. They are read only for a tile that has an infinity or a NaN.
template <class Left, class A, class Right, class B>
struct SplitFloat {
  static constexpr int planes = 3;
  Left exact_left;
  A a;
  Right exact_right;
  B b;

  TILERY_KERNEL auto operator()(const auto& block, const auto& zeros, const auto& job,
                                const auto& left, const auto& right) const {
    auto total = zeros;
    TILERY_NO_UNROLL
    for (int k = job.first_step; k < job.end_step; ++k) {
      const auto a0 = left(k, 0);
      const auto b0 = ty::transpose(right(k, 0));
      const auto a1 = left(k, 1);
      const auto b1 = ty::transpose(right(k, 1));
      const auto a2 = left(k, 2);
      const auto b2 = ty::transpose(right(k, 2));
      // The three products that are left out lie below a float's last bit. Tensor cores truncate
      // their sums, so the largest product comes last, and each step is added to the total apart.
      total += ty::mma_chain(a2, b0, a0, b2, a1, b1, a1, b0, a0, b1, a0, b0);
    }
    total *= 1 / (plane_scale * plane_scale);

    // An infinity has no planes, and a scaled sum overflows early. Both show here.
    ty::when(ty::any(!ty::isfinite(total)), [&] {
      constexpr int finer =
          decltype(left(0, 0))::extent(1) / decltype(exact_left(block, a, job, 0, 0))::extent(1);
      total = zeros;
      TILERY_NO_UNROLL
      for (int k = job.first_step * finer; k < job.end_step * finer; ++k) {
        total = ty::mma(exact_left(block, a, job, job.row, k),
                        ty::transpose(exact_right(block, b, job, job.column, k)), total);
      }
    });
    return total;
  }
};
template <class Left, class A, class Right, class B>
SplitFloat(Left, A, Right, B) -> SplitFloat<Left, A, Right, B>;

}  // namespace tilery::kernels
