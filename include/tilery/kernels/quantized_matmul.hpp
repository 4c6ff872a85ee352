// A main loop for quantised weights. They are the left operand, since wgmma takes only that from
// registers, and so the result is (outputs, tokens).
#pragma once

#include <tilery/kernels/matmul.hpp>

namespace tilery::kernels {

/// In place of a view of zero points: that of 4 bits is 8, and that of 8 bits is 0.
struct Symmetric {};

/// Gives the columns of a table of (outputs, groups) in rising order. A thread's loads must end
/// before it hands back a stage that it has read, so this loads seldom: eight groups at a time, one
/// lot ahead.
template <int Rows, class Table>
TILERY_KERNEL auto columns_of(const auto& block, const Table& table, uint32 row, uint32 first) {
  if constexpr (requires { Table::rank; }) {
    const auto load = [&block, &table, row](uint32 lot) {
      return block.load(table, ty::like(block.accumulator(ty::Shape<Rows, 8>{})), row, lot,
                        ty::outside(0));
    };
    return [load, lot = first / 8, now = load(first / 8),
            next = load(first / 8 + 1)](uint32 group) mutable {
      if (group / 8 != lot) {
        now = next;
        next = load(++lot + 1);
      }
      return ty::extract(now, ty::Shape<Rows, 1>{}, 0, group % 8);
    };
  } else {
    return [](uint32 /*group*/) { return 8; };
  }
}

/// The left operand's tiles hold int8, fp8, or pairs of 4 bits in uint8. `scales` and `zeros` are
/// views of (outputs, groups), and the scales have the right operand's type. A step lies in one
/// group, unless it is `Paired`: then each half of it is a group of 4 bits, with no zero point.
template <class Scales, class Zeros, bool Paired = false>
struct Dequantize {
  FastDivisor steps_in_group;
  Scales scales;
  Zeros zeros;

  template <class Sums>
  TILERY_KERNEL auto operator()(const auto& block, const Sums& start, const auto& job,
                                const auto& left, const auto& right) const {
    const uint32 first = group_at(job.first_step);
    auto scale_of = columns_of<Sums::extent(0)>(block, scales, job.row, first);
    auto zero_of = columns_of<Sums::extent(0)>(block, zeros, job.row, first);
    const auto weights_at = [&](int k) {
      const uint32 group = group_at(k);
      const auto scale = scale_of(group);
      const auto zero = zero_of(group);
      if constexpr (Paired) {
        constexpr int half = decltype(left(k))::extent(1);
        const auto inputs =
            ty::iota(block.accumulator(ty::Shape<Sums::extent(0), 2 * half>{}), ty::Axis<1>{});
        const auto choose = [](int input, auto low, auto high) {
          return input < half ? low : high;
        };
        const auto both = ty::map(choose, inputs, scale, scale_of(group + 1));
        return decode(left(k), zero, both);
      } else {
        return decode(left(k), zero, scale);
      }
    };
    auto total = start;
    TILERY_NO_UNROLL
    for (int k = job.first_step; k < job.end_step; ++k) {
      const auto weights = weights_at(k);
      total = ty::mma(weights, ty::transpose(right(k)), total);
    }
    return total;
  }

  TILERY_KERNEL uint32 group_at(int k) const {
    return Paired ? 2 * k : steps_in_group.divide_small(k);
  }

  template <class Codes>
  TILERY_KERNEL static auto decode(const Codes& codes, [[maybe_unused]] const auto& zero,
                                   const auto& scale) {
    using T = typename Scales::value_type;
    if constexpr (requires(uint8* packed, typename Codes::value_type* own) { packed = own; }) {
      return ty::unpack_int4<T>(codes, zero, scale);
    } else {
      return ty::widen<T>(codes, scale);
    }
  }
};
template <class Scales, class Zeros>
Dequantize(FastDivisor, Scales, Zeros) -> Dequantize<Scales, Zeros>;

}  // namespace tilery::kernels
