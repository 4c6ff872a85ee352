// The schedule of matmul and convolution: persistent blocks, each of which sums one tile of the
// product after another from pipelined factors, and hands it to an epilogue.
#pragma once

#include <tilery/fusion/pipelined.hpp>
#include <tilery/kernels/async_wgmma.hpp>
#include <tilery/kernels/tile_order.hpp>

namespace tilery::detail::kernels {

/// A tile's index, and the number of its matrix.
struct TilePlace {
  uint32 matrix;
  uint32 row;
  uint32 column;
};

/// Calls f(place) for each of this block's tiles. `Pair` neighbouring blocks take tiles that lie
/// one above the other.
template <int Pair, class B, class F>
TILERY_KERNEL void for_each_tile(const B& block, const TileOrder& order, const F& f) {
  const auto own = static_cast<uint32>(block.id(0));
  const uint32 stride = static_cast<uint32>(block.count(0)) / Pair;
  TILERY_NO_UNROLL
  for (uint32 tile = own / Pair; tile < static_cast<uint32>(order.count); tile += stride) {
    uint32 matrix = tile;
    uint32 band = take_digit(matrix, order.per_matrix);
    uint32 column = take_digit(band, order.per_band);
    const uint32 row =
        take_digit(column, band == order.last_band ? order.last_height : order.height);
    f(TilePlace{matrix,
                (band * static_cast<uint32>(order.height.value()) + row) * Pair + own % Pair,
                column});
  }
}

/// Step k of a factor as (rows or columns of the product, K). A `MMajor` one's view has K first.
template <bool MMajor, class B, class Tiles, class... Batch>
TILERY_KERNEL auto load_operand(const B& block, const Tiles& tiles, int64 outer, int64 k,
                                Batch... batch) {
  if constexpr (MMajor) {
    return transpose(block.load(tiles, batch..., k, outer));
  } else {
    return block.load(tiles, batch..., outer, k);
  }
}

/// total + left(k) * right(k)^T, over the steps from `first` to before `last`, of which there is at
/// least one. With wgmma each step starts before the one before it has finished.
template <class C, class Left, class Right, class... Option>
TILERY_KERNEL C multiply(C total, int64 first, int64 last, const Left& left, const Right& right,
                         Option... option) {
  constexpr bool asynchronous =
      runs_async<decltype(left(0)), decltype(transpose(right(0))), Option...>();
  [[maybe_unused]] Lease left_lease;
  [[maybe_unused]] Lease right_lease;
  int64 k = first;
  TILERY_NO_UNROLL
  do {
    auto a = zero_padded(left(k));
    auto b = zero_padded(transpose(right(k)));
    start_product<true>(total, a, b, option...);
    if constexpr (asynchronous) {
      gpu::await_batches<1>();
      left_lease.renew(a);
      right_lease.renew(b);
    }
  } while (++k < last);
  if constexpr (asynchronous) {
    finish_products<0>(total);
    left_lease.end();
    right_lease.end();
  }
  return total;
}

/// An operand of the epilogue, where `product` lies.
template <int Varies, class B, class C, class V>
TILERY_KERNEL auto load_beside(const B& block, const C& product, const V& view,
                               const TilePlace& at) {
  constexpr bool down = (Varies & along_rows) != 0;
  constexpr bool across = (Varies & along_cols) != 0;
  using Part = Shape<down ? C::extent(0) : 1, across ? C::extent(1) : 1>;
  return block.load(view, like(product, Part{}), down ? at.row : 0U, across ? at.column : 0U);
}

}  // namespace tilery::detail::kernels
