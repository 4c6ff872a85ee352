// A main loop for quantised weights. They are the left operand, since wgmma takes only that from
// registers, and so the result is (outputs, tokens).
#pragma once

#include <tilery/kernels/matmul.hpp>

namespace tilery::kernels {

/// In place of a view of zero points: that of 4 bits is 8, and that of 8 bits is 0.
struct Symmetric {};

/// The left operand's tiles hold int8, fp8, or pairs of 4 bits in uint8. `scales` and `zeros` are
/// views of (outputs, groups), and the scales have the right operand's type.
template <class Scales, class Zeros>
struct Dequantize {
  FastDivisor steps_in_group;
  Scales scales;
  Zeros zeros;

  template <class Sums>
  TILERY_KERNEL auto operator()(const auto& block, const Sums& start, const auto& job,
                                const auto& left, const auto& right) const {
    const auto load = [&](const auto& table, int k) {
      if constexpr (requires { table.rank; }) {
        return block.load(table, ty::like(start, ty::Shape<Sums::extent(0), 1>{}), job.row,
                          steps_in_group.divide_small(k), ty::outside(0));
      } else {
        return 8;
      }
    };
    auto total = start;
    // Each step fetches the next one's scales, so that it does not wait for its own.
    auto next_scale = load(scales, job.first_step);
    auto next_zero = load(zeros, job.first_step);
    TILERY_NO_UNROLL
    for (int k = job.first_step; k < job.end_step; ++k) {
      const auto scale = next_scale;
      const auto zero = next_zero;
      next_scale = load(scales, k + 1);
      next_zero = load(zeros, k + 1);
      const auto weights = decode(left(k), zero, scale);
      total = ty::mma(weights, ty::transpose(right(k)), total);
    }
    return total;
  }

  template <class Codes>
  TILERY_KERNEL static auto decode(const Codes& codes, [[maybe_unused]] const auto& zero,
                                   const auto& scale) {
    using T = typename Scales::value_type;
    if constexpr (requires(uint8* packed, typename Codes::value_type* own) { packed = own; }) {
      return ty::cast<T>((ty::unpack_int4<T>(codes) - (zero & 15)) * scale);
    } else {
      return ty::widen<T>(codes, scale);
    }
  }
};
template <class Scales, class Zeros>
Dequantize(FastDivisor, Scales, Zeros) -> Dequantize<Scales, Zeros>;

}  // namespace tilery::kernels
