// Adds each of some rows to the entry that its index names in a table of zeros, in an order that
// the indices alone decide. It takes several launches:
//
//   copy    the indices become keys, each with its row's position
//   merge   sorted runs of keys are joined, 8 at a time, keeping the order of equal ones
//   fold    each 16 sorted rows that share a key are added; then each 16 of those sums, and so on
//   write   a named entry adds at most 30 terms from each of those levels, however many rows it has
//
// Searches and sums have another length for each element, so they are scalar functions under `map`.
#pragma once

#include <tilery/tile/block.hpp>

#include <tilery/fusion/scatter_stages.hpp>

namespace tilery::detail::kernels {

/// The first place from `low` on that is not `before` what is sought, or `high`.
template <class Before>
TILERY_KERNEL int64 bisect(int64 low, int64 high, const Before& before) {
  TILERY_NO_UNROLL
  while (low < high) {
    const int64 middle = low + (high - low) / 2;
    const bool passed = before(middle);
    low = passed ? middle + 1 : low;
    high = passed ? high : middle;
  }
  return low;
}

/// A block has `Run` tiles of (Rows, Cols) side by side, which share their searches and whose loads
/// overlap. Terms are joined in `Sum` by `Join`, and a `Place` holds any key or position.
template <class Sum, class Join, class Place, int Rows, int Cols, int Run, class Index, class Term>
struct Scatterer {
  using Stages = ScatterStages;

  Stages stages;
  const Index* indices;
  int64 index_stride;
  const Term* terms;
  int64 row_stride;
  int64 column_stride;
  uint8* workspace;
  Sum identity;

  template <class B, class Table>
  TILERY_KERNEL void operator()(B block, Table table, int launch) const {
    const int merges = stages.merges();
    if (launch <= merges) return sort(block, launch, table.extent(0));

    const auto across = static_cast<uint32>(divide_up<int64>(stages.columns, Cols * Run));
    const auto own = static_cast<uint32>(block.id(0));
    const int64 top = int64{own / across} * Rows;
    const int64 left = int64{own % across} * Cols * Run;
    const auto tile = block.iota(shape<Rows, Cols>);
    const Level sorted{keys_after(merges), positions_after(merges), nullptr};
    const auto write = [&](const auto& target, const auto& work) {
      const auto made =
          map([&](int i, int j) { return work(top + i, left + j); }, iota(tile, axis<0>), tile);
      const auto rows = map([](const Made& each) { return each.row; }, made);
      TILERY_UNROLL
      for (int r = 0; r < Run; ++r) {
        block.scatter(target, map([r](const Made& each) { return each.sums[r]; }, made), rows,
                      map([&](int j) { return left + r * Cols + j; }, tile));
      }
    };
    if (const int level = launch - merges; level <= stages.levels()) {
      write(view(sums(level), stages.chunks(level), stages.columns),
            [&](int64 chunk, int64 column) { return folded(sorted, level, chunk, column); });
    } else {
      write(table, [&](int64 place, int64 column) { return entry_from(sorted, place, column); });
    }
  }

 private:
  static constexpr int runs_joined = 1 << Stages::merge_bits;
  static constexpr int chunk_size = 1 << Stages::fold_bits;

  using Sums = Array<Sum, Run>;  ///< Of columns that lie `Cols` apart.

  /// Sums, and the row that they go to. Row -1 is nowhere.
  struct Made {
    int64 row = -1;
    Sums sums{};
  };

  struct Range {
    int64 begin;
    int64 end;
  };

  /// Terms in sorted order: the rows themselves, unless there are `sums` of them.
  struct Level {
    const Place* keys;
    const Place* positions;
    const Sum* sums;
  };

  TILERY_KERNEL Sums nothing() const {
    Sums sums{};
    TILERY_UNROLL
    for (int r = 0; r < Run; ++r) sums[r] = identity;
    return sums;
  }

  TILERY_KERNEL Place* list(int which) const {
    return reinterpret_cast<Place*>(workspace) + which * stages.rows;
  }
  TILERY_KERNEL Place* keys_after(int merges) const { return list(merges % 2); }
  TILERY_KERNEL Place* positions_after(int merges) const { return list(2 + merges % 2); }
  TILERY_KERNEL Sum* sums(int level) const {
    return reinterpret_cast<Sum*>(workspace + stages.list_bytes(sizeof(Place))) +
           stages.sums_before(level);
  }

  template <class B>
  TILERY_KERNEL void sort(B block, int launch, int64 entries) const {
    const int64 first = block.id(0) * Stages::keys_a_block;
    const auto lane = block.iota(shape<Stages::keys_a_block>);
    const auto each = [&](const auto& f) {
      return map([&](int i) { return first + i < stages.rows ? f(first + i) : int64{-1}; }, lane);
    };
    const auto to = each([&](int64 at) { return launch == 0 ? at : merged_place(launch, at); });
    const auto key = each([&](int64 at) {
      if (launch > 0) return int64{keys_after(launch - 1)[at]};
      const auto index = static_cast<int64>(indices[at * index_stride]);
      return index < entries ? greatest<int64>(index, -1) : -1;
    });
    const auto position =
        each([&](int64 at) { return launch == 0 ? at : positions_after(launch - 1)[at]; });
    block.scatter(view(keys_after(launch), stages.rows), key, to);
    block.scatter(view(positions_after(launch), stages.rows), position, to);
  }

  /// A key's new place is the number of keys before it in all the runs that are joined. They are
  /// searched side by side, so that their loads overlap.
  TILERY_KERNEL int64 merged_place(int merge, int64 place) const {
    const Place* keys = keys_after(merge - 1);
    const Place key = keys[place];
    const int64 run = int64{1} << (Stages::merge_bits * (merge - 1));
    const int64 joined = place & -(run * runs_joined);
    Array<int64, runs_joined> passed{};
    TILERY_NO_UNROLL
    for (int64 step = run; step > 0; step /= 2) {
      TILERY_UNROLL
      for (int i = 0; i < runs_joined; ++i) {
        const int64 at = joined + i * run + passed[i] + step - 1;
        const bool inside = passed[i] < run && at < stages.rows;
        const Place other = keys[inside ? at : place];
        if (inside && (other < key || (other == key && at < place))) passed[i] += step;
      }
    }
    int64 before = joined;
    TILERY_UNROLL
    for (int i = 0; i < runs_joined; ++i) before += passed[i];
    return before;
  }

  /// Of a level's terms in `range`, but for those in `gap`. Columns past the end repeat the last.
  TILERY_KERNEL Sums sum_of(const Level& level, Range range, Range gap, int64 column) const {
    Sums sum = nothing();
    const auto add = [&](const auto* row, int64 stride) {
      TILERY_UNROLL
      for (int r = 0; r < Run; ++r) {
        sum[r] = Join{}(sum[r],
                        convert<Sum>(row[least(column + r * Cols, stages.columns - 1) * stride]));
      }
    };
    TILERY_NO_UNROLL
    for (int64 next = range.begin; next < range.end - (gap.end - gap.begin); ++next) {
      const int64 at = next < gap.begin ? next : next + (gap.end - gap.begin);
      if (level.sums != nullptr) {
        add(level.sums + at * stages.columns, 1);
      } else {
        add(terms + level.positions[at] * row_stride, column_stride);
      }
    }
    return sum;
  }

  /// Nothing reads the sum of a chunk whose keys differ.
  TILERY_KERNEL Made folded(Level below, int level, int64 chunk, int64 column) const {
    if (chunk >= stages.chunks(level)) return {};
    const int64 span = int64{1} << (Stages::fold_bits * level);
    if (below.keys[chunk * span] != below.keys[chunk * span + span - 1]) return {};
    if (level > 1) below.sums = sums(level - 1);
    return {chunk, sum_of(below, {chunk * chunk_size, (chunk + 1) * chunk_size}, {0, 0}, column)};
  }

  /// The first of the sorted rows with one key makes that entry. Most have few, so the search for
  /// their end starts with short steps.
  TILERY_KERNEL Made entry_from(const Level& sorted, int64 place, int64 column) const {
    if (place >= stages.rows) return {};
    const Place key = sorted.keys[place];
    if (key < 0 || (place > 0 && sorted.keys[place - 1] == key)) return {};
    const auto same = [&](int64 at) { return sorted.keys[at] == key; };
    int64 step = 1;
    TILERY_NO_UNROLL
    while (place + step < stages.rows && same(place + step)) step *= 2;
    const int64 end = bisect(place + step / 2 + 1, least(place + step, stages.rows), same);
    return {key, total(sorted, {place, end}, column)};
  }

  /// Each level adds the two ends of the range, and leaves the whole chunks between to the next.
  TILERY_KERNEL Sums total(Level level, Range range, int64 column) const {
    Sums sum = nothing();
    TILERY_NO_UNROLL
    for (int number = 1; range.begin < range.end; ++number) {
      Range whole{(range.begin + chunk_size - 1) / chunk_size, range.end / chunk_size};
      if (whole.begin >= whole.end) whole = {0, 0};
      const Sums ends =
          sum_of(level, range, {whole.begin * chunk_size, whole.end * chunk_size}, column);
      TILERY_UNROLL
      for (int r = 0; r < Run; ++r) sum[r] = Join{}(sum[r], ends[r]);
      range = whole;
      level.sums = number == 1 ? sums(1) : level.sums + stages.chunks(number - 1) * stages.columns;
    }
    return sum;
  }
};

}  // namespace tilery::detail::kernels
