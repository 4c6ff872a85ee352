// Scatter: writes each row of a source over the row of a table that its index names. Where several
// name one row the last prevails, whatever order the threads run in.
//
// A few rows settle that by looking at the indices after their own. More rows vote, in three
// launches: they clear the ballots of the entries that they name, raise those to their own numbers,
// and write if they have won. No other ballot is touched, so the work does not grow with the table.
#pragma once

#include <tilery/core/fast_divide.hpp>
#include <tilery/fusion/steps.hpp>
#include <tilery/tile/atomic.hpp>
#include <tilery/tile/cuda/intrinsics.hpp>

namespace tilery::detail::kernels {

/// How a row learns whether a later one names its entry too.
enum class Repeats : uint8 { none, searched, voted };

template <class Index>
struct RowScatter {
  const Index* indices;
  int64 index_stride;
  int64 rows;
  IndexCheck check;  ///< A negative index that it allows counts from the end.
  int64* ballots;    ///< One for each entry of the table.

  /// The first two launches of a vote, with a thread for each row.
  TILERY_KERNEL void vote(bool clears, int64 row) const {
    const int64 entry = row < rows ? entry_of(row) : -1;
    if (entry < 0) return;
    if (clears) {
      ballots[entry] = -1;
    } else {
      Update<fn::Maximum>{}(ballots + entry, row);
    }
  }

  /// With a thread for each element of the source. Both views are (rows or entries, columns).
  template <Repeats How, class Source, class Table>
  TILERY_KERNEL void write(int64 element, const FastDivisor& columns, const Source& source,
                           const Table& table) const {
    const int64 row = columns.divide(element);
    if (row >= rows) return;
    check(convert<int64>(indices[row * index_stride]), true);
    const int64 entry = entry_of(row);
    if (entry < 0 || (How == Repeats::voted && ballots[entry] != row)) return;
    for (int64 later = row + 1; How == Repeats::searched && later < rows; ++later) {
      if (entry_of(later) == entry) return;
    }
    const int64 column = element - row * columns.value();
    table.data_[table.addressing_.locate({{entry, column}}).offset] =
        source.data_[source.addressing_.locate({{row, column}}).offset];
  }

 private:
  /// -1 for a bad index.
  TILERY_KERNEL int64 entry_of(int64 row) const {
    const auto index = convert<int64>(indices[row * index_stride]);
    return !check.allows(index) ? -1 : index < 0 ? index + check.high : index;
  }
};

}  // namespace tilery::detail::kernels
