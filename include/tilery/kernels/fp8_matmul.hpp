// A main loop for fp8. wgmma adds its products in about 14 bits, so each step starts from zero and
// is then added to a float total, times the operands' scales if they change along K.
#pragma once

#include <tilery/kernels/matmul.hpp>

namespace tilery::kernels {

// An operand's scales give those of tile `outer` at step k. `part` is a tile's column for the left
// operand, and its row for the right one.

struct Unscaled {
  TILERY_KERNEL float operator()(const auto& /*block*/, auto /*part*/, uint32 /*outer*/,
                                 int /*k*/) const {
    return 1;
  }
};

/// One for each row or column and step. The view is (rows, steps) on the left, and (steps, columns)
/// on the `Right`.
template <bool Right, class Scales>
struct LineScales {
  Scales scales;

  TILERY_KERNEL auto operator()(const auto& block, auto part, uint32 outer, int k) const {
    return block.load(scales, part, Right ? k : outer, Right ? outer : k, ty::outside(0));
  }
};

/// One for each step and `Tiles` tiles, in a view of (blocks, steps).
template <int Tiles, class Scales>
struct BlockScales {
  Scales scales;

  TILERY_KERNEL float operator()(const auto& block, auto /*part*/, uint32 outer, int k) const {
    // The lower tile of a multicast pair may lie outside.
    return outer / Tiles < scales.extent(0) ? block.read(scales, outer / Tiles, k) : 0.0F;
  }
};

template <class LeftScales = Unscaled, class RightScales = Unscaled>
struct Promote {
  LeftScales left_scales = {};
  RightScales right_scales = {};

  template <class Zeros>
  TILERY_KERNEL auto operator()(const auto& block, const Zeros& zeros, const auto& job,
                                const auto& left, const auto& right) const {
    const auto column = ty::like(zeros, ty::Shape<Zeros::extent(0), 1>{});
    const auto row = ty::like(zeros, ty::Shape<1, Zeros::extent(1)>{});
    auto total = zeros;
    // Each step fetches the next one's scales, so that it does not wait for its own.
    auto next_down = left_scales(block, column, job.row, job.first_step);
    auto next_across = right_scales(block, row, job.column, job.first_step);
    TILERY_NO_UNROLL
    for (int k = job.first_step; k < job.end_step; ++k) {
      auto part = ty::async_mma(left(k), ty::transpose(right(k)), ty::from_zero, ty::fast_fp8);
      const auto down = next_down;
      const auto across = next_across;
      const int next = k + 1 < job.end_step ? k + 1 : k;
      next_down = left_scales(block, column, job.row, next);
      next_across = right_scales(block, row, job.column, next);
      total = ty::fma(part.wait(), down * across, total);
    }
    return total;
  }
};
template <class LeftScales, class RightScales>
Promote(LeftScales, RightScales) -> Promote<LeftScales, RightScales>;

}  // namespace tilery::kernels
