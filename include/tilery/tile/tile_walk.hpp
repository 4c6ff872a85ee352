// The order in which persistent blocks take the tiles of a matrix: down the columns of a band of
// rows, and then of the next band, so that the tiles in work together share operands in the L2
// cache.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/error.hpp>

namespace tilery {

struct TileIndex {
  int row;
  int column;
};

namespace detail {

/// A range of TileIndex, and its own iterator. It counts in 32 bits, since the tensor cores wait
/// while a block works out its next tile.
class TileWalk {
 public:
  TILERY_KERNEL TileWalk(int64 rows, int64 columns, int band, int64 first, int64 step)
      : rows_(static_cast<uint32>(rows)),
        columns_(static_cast<uint32>(columns)),
        band_(static_cast<uint32>(least<int64>(band, rows))),
        step_(static_cast<uint32>(step)),
        number_(static_cast<uint32>(first)) {
    require((rows | columns) >> 31 == 0 && rows * columns >> 31 == 0 && band > 0,
            "tiles: the counts must be 0 or more, their product under 2^31, and the band positive");
  }

  struct End {};
  [[nodiscard]] TILERY_KERNEL TileWalk begin() const { return *this; }
  TILERY_KERNEL static End end() { return {}; }
  TILERY_KERNEL bool operator!=(End /*end*/) const { return number_ < rows_ * columns_; }
  TILERY_KERNEL void operator++() { number_ += step_; }

  TILERY_KERNEL TileIndex operator*() const {
    const uint32 top = number_ / (band_ * columns_) * band_;
    const uint32 height = least(rows_ - top, band_);
    const uint32 in_band = number_ - top * columns_;
    return {static_cast<int>(top + in_band % height), static_cast<int>(in_band / height)};
  }

 private:
  uint32 rows_;
  uint32 columns_;
  uint32 band_;
  uint32 step_;
  uint32 number_;
};

}  // namespace detail
}  // namespace tilery
