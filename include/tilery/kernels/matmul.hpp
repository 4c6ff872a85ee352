// The schedule of matmul and convolution: persistent blocks, each of which sums one tile of the
// product after another from pipelined factors, and hands it to an epilogue.
#pragma once

#include <tilery/kernels/pipelined.hpp>
#include <tilery/kernels/tile_order.hpp>

namespace tilery::detail::kernels {

/// A tile's index, and the number of its matrix.
struct TilePlace {
  int64 matrix;
  int64 row;
  int64 column;
};

/// Calls f(place) for each of this block's tiles. `Pair` neighbouring blocks take tiles that lie
/// one above the other.
template <int Pair, class B, class F>
TILERY_KERNEL void for_each_tile(const B& block, const TileOrder& order, const F& f) {
  const auto own = static_cast<uint32>(block.id(0));
  const uint32 stride = static_cast<uint32>(block.count(0)) / Pair;
  TILERY_NO_UNROLL
  for (int64 tile = own / Pair; tile < order.count; tile += stride) {
    int64 matrix = tile;
    int64 band = take_digit(matrix, order.per_matrix);
    int64 column = take_digit(band, order.per_band);
    const int64 row =
        take_digit(column, band == order.last_band ? order.last_height : order.height);
    f(TilePlace{matrix, (band * order.height.value() + row) * Pair + own % Pair, column});
  }
}

/// Step k of a factor as (rows or columns of the product, K). A `Turned` one's view has K first.
template <bool Turned, class B, class Tiles, class... Batch>
TILERY_KERNEL auto load_factor(const B& block, const Tiles& tiles, int64 outer, int64 k,
                               Batch... batch) {
  if constexpr (Turned) {
    return transpose(block.load(tiles, batch..., k, outer));
  } else {
    return block.load(tiles, batch..., outer, k);
  }
}

/// total + left(k) * right(k)^T, over the steps from `first` to before `last`.
template <class C, class Left, class Right, class... Option>
TILERY_KERNEL C multiply(C total, int64 first, int64 last, const Left& left, const Right& right,
                         Option... option) {
  TILERY_NO_UNROLL
  for (int64 k = first; k < last; ++k) {
    auto a = left(k);
    total = mma(a, transpose(right(k)), total, option...);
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
  return block.load(view, like(product, Part{}), down ? at.row : 0, across ? at.column : 0);
}

}  // namespace tilery::detail::kernels
