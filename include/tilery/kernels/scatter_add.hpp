// Adds each of some rows to the table's entry that its index names, in an order that the indices
// alone decide. It takes several launches:
//
//   copy    the indices become keys, each with its row's position
//   merge   sorted runs of keys are joined, 8 at a time, keeping the order of equal ones
//   fold    each 16 sorted rows that share a key are added; then each 16 of those sums, and so on
//   write   each entry adds at most 30 terms from each of those levels, however many rows it has
//
// Searches and sums have another length for each element, so they are scalar functions under `map`.
#pragma once

#include <tilery/tile/block.hpp>

#include <tilery/kernels/scatter_stages.hpp>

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

/// A block writes a (Rows, Cols) tile of the table. `Sum` is the type that terms are added in.
template <class Sum, int Rows, int Cols, class Index, class Term>
struct Scatterer {
  using Stages = ScatterStages;

  Stages stages;
  const Index* indices;
  int64 index_stride;
  const Term* terms;
  int64 row_stride;
  int64 column_stride;
  uint8* workspace;

  template <class B, class Table>
  TILERY_KERNEL void operator()(B block, Table table, int launch) const {
    const int merges = stages.merges();
    if (launch <= merges) return sort(block, launch);

    const int64 across = (stages.columns + Cols - 1) / Cols;
    const int64 top = block.id(0) / across * Rows;
    const int64 left = block.id(0) % across * Cols;
    const auto tile = block.iota(shape<Rows, Cols>);
    const auto row = iota(tile, axis<0>);
    const Level sorted{keys_after(merges), positions_after(merges), nullptr};
    if (const int level = launch - merges; level <= stages.levels()) {
      const auto fold = [&](int i, int j) { return folded(sorted, level, top + i, left + j); };
      const auto target = view(sums(level), stages.chunks(level), stages.columns);
      return block.store_at(target, map(fold, row, tile), top, left);
    }
    // Most tiles of a large table have no rows at all, and so no searches of their own.
    const int64 low = start_of(sorted, top, 0, stages.rows);
    const bool is_empty = low == stages.rows || sorted.keys[low] >= top + Rows;
    const int64 high = is_empty ? low : start_of(sorted, top + Rows, low, stages.rows);
    const auto find = [&](int i) {
      const int64 begin = start_of(sorted, top + i, low, high);
      return Range{begin, start_of(sorted, top + i + 1, begin, high)};
    };
    const auto add = [&](Range range, int j) { return total(sorted, range, left + j); };
    block.store_at(table, map(add, map(find, row), tile), top, left);
  }

 private:
  static constexpr int runs_joined = 1 << Stages::merge_bits;
  static constexpr int chunk_size = 1 << Stages::fold_bits;

  struct Range {
    int64 begin;
    int64 end;
  };

  /// Terms in sorted order: the rows themselves, unless there are `sums` of them.
  struct Level {
    const int64* keys;
    const int64* positions;
    const Sum* sums;
  };

  TILERY_KERNEL int64* list(int which) const {
    return reinterpret_cast<int64*>(workspace) + which * stages.rows;
  }
  TILERY_KERNEL int64* keys_after(int merges) const { return list(merges % 2); }
  TILERY_KERNEL int64* positions_after(int merges) const { return list(2 + merges % 2); }
  TILERY_KERNEL Sum* sums(int level) const {
    return reinterpret_cast<Sum*>(workspace + stages.list_bytes()) + stages.sums_before(level);
  }

  template <class B>
  TILERY_KERNEL void sort(B block, int launch) const {
    const int64 first = block.id(0) * Stages::keys_a_block;
    const auto lane = block.iota(shape<Stages::keys_a_block>);
    const auto each = [&](const auto& f) {
      return map([&](int i) { return first + i < stages.rows ? f(first + i) : int64{-1}; }, lane);
    };
    const auto to = each([&](int64 at) { return launch == 0 ? at : merged_place(launch, at); });
    const auto key = each([&](int64 at) {
      return launch == 0 ? static_cast<int64>(indices[at * index_stride])
                         : keys_after(launch - 1)[at];
    });
    const auto position =
        each([&](int64 at) { return launch == 0 ? at : positions_after(launch - 1)[at]; });
    block.scatter(view(keys_after(launch), stages.rows), key, to);
    block.scatter(view(positions_after(launch), stages.rows), position, to);
  }

  /// A key's new place is the number of keys before it in all the runs that are joined. They are
  /// searched side by side, so that their loads overlap.
  TILERY_KERNEL int64 merged_place(int merge, int64 place) const {
    const int64* keys = keys_after(merge - 1);
    const int64 key = keys[place];
    const int64 run = int64{1} << (Stages::merge_bits * (merge - 1));
    const int64 joined = place & -(run * runs_joined);
    Array<int64, runs_joined> passed{};
    TILERY_NO_UNROLL
    for (int64 step = run; step > 0; step /= 2) {
      TILERY_UNROLL
      for (int i = 0; i < runs_joined; ++i) {
        const int64 at = joined + i * run + passed[i] + step - 1;
        const bool inside = passed[i] < run && at < stages.rows;
        const int64 other = keys[inside ? at : place];
        if (inside && (other < key || (other == key && at < place))) passed[i] += step;
      }
    }
    int64 before = joined;
    TILERY_UNROLL
    for (int i = 0; i < runs_joined; ++i) before += passed[i];
    return before;
  }

  TILERY_KERNEL static int64 start_of(const Level& sorted, int64 entry, int64 low, int64 high) {
    return bisect(low, high, [&](int64 at) { return sorted.keys[at] < entry; });
  }

  /// Of a level's terms in `range`, but for those in `gap`.
  TILERY_KERNEL Sum sum_of(const Level& level, Range range, Range gap, int64 column) const {
    Sum sum = 0;
    TILERY_NO_UNROLL
    for (int64 next = range.begin; next < range.end - (gap.end - gap.begin); ++next) {
      const int64 at = next < gap.begin ? next : next + (gap.end - gap.begin);
      sum += level.sums != nullptr
                 ? level.sums[at * stages.columns + column]
                 : convert<Sum>(terms[level.positions[at] * row_stride + column * column_stride]);
    }
    return sum;
  }

  /// Nothing reads the sum of a chunk whose keys differ.
  TILERY_KERNEL Sum folded(Level below, int level, int64 chunk, int64 column) const {
    if (chunk >= stages.chunks(level) || column >= stages.columns) return 0;
    const int64 span = int64{1} << (Stages::fold_bits * level);
    if (below.keys[chunk * span] != below.keys[chunk * span + span - 1]) return 0;
    if (level > 1) below.sums = sums(level - 1);
    return sum_of(below, {chunk * chunk_size, (chunk + 1) * chunk_size}, {0, 0}, column);
  }

  /// Each level adds the two ends of the range, and leaves the whole chunks between to the next.
  TILERY_KERNEL Sum total(Level level, Range range, int64 column) const {
    Sum sum = 0;
    TILERY_NO_UNROLL
    for (int number = 1; range.begin < range.end && column < stages.columns; ++number) {
      Range whole{(range.begin + chunk_size - 1) / chunk_size, range.end / chunk_size};
      if (whole.begin >= whole.end) whole = {0, 0};
      sum += sum_of(level, range, {whole.begin * chunk_size, whole.end * chunk_size}, column);
      range = whole;
      level.sums = number == 1 ? sums(1) : level.sums + stages.chunks(number - 1) * stages.columns;
    }
    return sum;
  }
};

}  // namespace tilery::detail::kernels
