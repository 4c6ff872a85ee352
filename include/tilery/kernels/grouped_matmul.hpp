// Tile schedulers and operands for products in groups, as in a mixture of experts. The groups cut
// one axis at `ends`, a view of integers that only the device need know.
#pragma once

#include <tilery/kernels/matmul.hpp>

namespace tilery::kernels {

/// Walks the groups. Each end is clamped between the one before it and the axis's length, and what
/// lies past the last is one more group.
struct GroupCursor {
  int length;
  int index = -1;
  int begin = 0;
  int end = 0;

  TILERY_KERNEL void advance(const auto& block, const auto& ends) {
    const int64 given = ++index < ends.extent(0) ? block.read(ends, index) : length;
    begin = end;
    end = given < begin ? begin : given < length ? static_cast<int>(given) : length;
  }
};

/// batch[0] is the group, which spans [begin, end).
struct GroupJob : Job<1> {
  int begin;
  int end;
};

/// The groups cut the rows, and each has a right operand of its own. A job's `row` counts tiles of
/// `Rows` from its group's beginning. The rows past the last group get zeros.
template <int Rows, class Ends>
struct GroupsOfRows {
  Ends ends;
  int rows;
  int columns;  ///< In tiles.
  int steps;

  TILERY_KERNEL void operator()(const auto& block, const auto& f) const {
    constexpr uint32 band = 2048 / Rows;
    auto tile = static_cast<uint32>(block.id(0));
    TILERY_NO_UNROLL
    for (GroupCursor group{rows}; group.end < rows;) {
      group.advance(block, ends);
      const auto down = static_cast<uint32>(ty::ceil_divide(group.end - group.begin, Rows));
      // A step past the end of K is zero in both operands.
      const int first = group.index < ends.extent(0) ? 0 : steps;
      TILERY_NO_UNROLL
      for (; tile < down * columns; tile += static_cast<uint32>(block.count(0))) {
        const uint32 top = tile / (band * columns) * band;
        const uint32 height = down - top < band ? down - top : band;
        const uint32 inside = tile - top * columns;
        const Job<1> job{
            {static_cast<uint32>(group.index)}, top + inside % height, inside / height, 0, first,
            first == 0 ? steps : first + 1};
        f(GroupJob{job, group.begin, group.end});
      }
      tile -= down * columns;
    }
  }
};

/// The left operand for those jobs, from a view of (all rows, K). A tile may run on into the next
/// group's rows, so the epilogue stores to ty::slice(target, ty::axis<0>, job.begin, job.end).
struct RowsOfGroup {
  template <class Tiles>
  TILERY_KERNEL auto operator()(const auto& block, const Tiles& tiles, const GroupJob& job,
                                uint32 outer, int k) const {
    using Size = decltype(tiles.shape());
    return block.load_at(tiles, job.begin + int64{outer} * Size::extent(0),
                         int64{k} * Size::extent(1));
  }
};

/// The groups cut K, into steps of `Depth`, and each has a result of its own: a weight's gradient.
template <int Depth, class Ends>
struct GroupsOfSteps {
  Ends ends;
  int length;          ///< Of K.
  Scheduler<1> tiles;  ///< With a matrix for each group, and one step.

  TILERY_KERNEL void operator()(const auto& block, const auto& f) const {
    GroupCursor group{length};
    tiles(block, [&](Job<1> job) {
      while (group.index < static_cast<int>(job.batch[0])) group.advance(block, ends);
      if (group.end > group.begin) job.end_step = ty::ceil_divide(group.end - group.begin, Depth);
      f(GroupJob{job, group.begin, group.end});
    });
  }
};

/// Either operand for those jobs, from a ty::pipelined_gather of (all of K, rows or columns).
struct StepsOfGroup {
  TILERY_KERNEL auto operator()(const auto& block, const auto& tiles, const GroupJob& job,
                                uint32 outer, int k) const {
    return ty::transpose(block.load(ty::slice(tiles, ty::Axis<0>{}, job.begin, job.end), k, outer));
  }
};

}  // namespace tilery::kernels
