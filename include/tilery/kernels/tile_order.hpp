// The tile scheduler of a batch of matrix products: which tiles fall to each persistent block.
#pragma once

#include <tilery/tile/divisor.hpp>

namespace tilery::kernels {

/// One tile of one product, and the steps along K to add up for it. There is at least one.
template <int Axes>
struct Job {
  uint32 batch[Axes + 1];  ///< The matrix's index. The spare element lets there be no axis.
  uint32 row;
  uint32 column;
  uint32 part;  ///< Which part of K this is, under split-K.
  int first_step;
  int end_step;
};

/// Tiles go down the columns of a band of rows, and then of the next band, so that those in work
/// together share their operands in the L2 cache. All counts are under 2^31.
struct TileOrder {
  int64 count;  ///< Of all parts of all matrices.
  FastDivisor per_matrix;
  FastDivisor per_band;
  FastDivisor height;
  FastDivisor last_height;
  FastDivisor parts;
  int64 last_band;
  int64 steps;
  int64 steps_in_part;
};

/// `rows`, `columns` and `steps` count tiles, and are positive. No part of K may be left empty.
TILERY_KERNEL constexpr TileOrder tile_order(int64 rows, int64 columns, int64 steps,
                                             int64 matrices = 1, int64 parts = 1, int64 band = 16) {
  const int64 last_band = (rows - 1) / band;
  return {matrices * parts * rows * columns,
          FastDivisor(rows * columns),
          FastDivisor(band * columns),
          FastDivisor(band),
          FastDivisor(rows - last_band * band),
          FastDivisor(parts),
          last_band,
          steps,
          (steps + parts - 1) / parts};
}

/// Removes the lowest digit from `number`, and returns it. Both are below 2^31: the tensor cores
/// wait while a block works out its next tile, and 64 bits would take four times as long.
TILERY_KERNEL uint32 take_digit(uint32& number, const FastDivisor& radix) {
  const uint32 whole = number;
  number = radix.divide_small(whole);
  return whole - number * static_cast<uint32>(radix.value());
}

/// Calls f(job) for each of a block's jobs. With a `Pair` of 2, for a multicast right operand,
/// neighbouring blocks take tiles that lie one above the other, and the order counts pairs of rows.
template <int Axes = 0, int Pair = 1>
struct Scheduler {
  TileOrder order;
  FastDivisor extents[Axes + 1] = {};  ///< Of the batch's axes. The first is not needed.

  TILERY_KERNEL void operator()(const auto& block, const auto& f) const {
    const auto own = static_cast<uint32>(block.id(0));
    const uint32 stride = static_cast<uint32>(block.count(0)) / Pair;
    TILERY_NO_UNROLL
    for (uint32 tile = own / Pair; tile < static_cast<uint32>(order.count); tile += stride) {
      Job<Axes> job{};
      uint32 matrix = tile;
      uint32 band = take_digit(matrix, order.per_matrix);
      job.column = take_digit(band, order.per_band);
      const uint32 row =
          take_digit(job.column, band == order.last_band ? order.last_height : order.height);
      job.row = (band * static_cast<uint32>(order.height.value()) + row) * Pair + own % Pair;
      job.part = take_digit(matrix, order.parts);
      TILERY_UNROLL
      for (int axis = Axes - 1; axis > 0; --axis)
        job.batch[axis] = take_digit(matrix, extents[axis]);
      job.batch[0] = matrix;
      const auto length = static_cast<int>(order.steps_in_part);
      const auto steps = static_cast<int>(order.steps);
      job.first_step = static_cast<int>(job.part) * length;
      job.end_step = job.first_step < steps - length ? job.first_step + length : steps;
      f(job);
    }
  }
};

}  // namespace tilery::kernels
