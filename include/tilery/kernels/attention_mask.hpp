// Which columns each row of attention sees. Limits give a row one interval of them, and a stored
// mask may hide more. A Walk visits only the tiles with something to see, and masks only those that
// have something to hide.
#pragma once

#include <tilery/kernels/attention_order.hpp>

namespace tilery::kernels {

/// What some rows see: any of them from `begin` to `end`, and all of them in the inner interval.
struct Extent {
  int begin;
  int end;
  int inner_begin;
  int inner_end;
};

/// Row r sees the columns from r + lower to r + upper, as far as there are any. If `Stacked`, the
/// tile holds the `rows` rows of several heads in turn.
template <bool Lower, bool Upper, bool Stacked>
struct Diagonals {
  static constexpr bool has_lower = Lower;
  static constexpr bool has_upper = Upper;

  int first_row;
  int rows;
  int columns;
  int lower;
  int upper;

  template <int Height>
  [[nodiscard]] TILERY_KERNEL Extent extent(const auto& /*block*/) const {
    const int last_row = ty::minimum(first_row + Height, rows) - 1;
    if (last_row < first_row) return {};
    return {Lower ? ty::maximum(first_row + lower, 0) : 0,
            Upper ? ty::minimum(last_row + upper + 1, columns) : columns,
            Lower ? ty::maximum(last_row + lower, 0) : 0,
            Upper ? ty::minimum(first_row + upper + 1, columns) : columns};
  }

  TILERY_KERNEL auto begins(const auto& /*block*/, const auto& tile) const {
    if constexpr (Lower) {
      return ty::maximum(row(tile) + lower, 0);
    } else {
      return 0;
    }
  }
  TILERY_KERNEL auto ends(const auto& /*block*/, const auto& tile) const {
    if constexpr (Upper) {
      return ty::minimum(row(tile) + (upper + 1), columns);
    } else {
      return columns;
    }
  }
  TILERY_KERNEL auto exists(const auto& /*block*/, const auto& tile) const {
    return row(tile) < rows;
  }

  TILERY_KERNEL auto row(const auto& tile) const {
    if constexpr (Stacked) {
      return ty::iota(tile, ty::Axis<0>{}) % rows;
    } else {
      return ty::iota(tile, ty::Axis<0>{}) + first_row;
    }
  }
};

/// Limits by position. The last query lines up with the last key that counts, and a query sees the
/// keys from `before` its own place to `after` it. `lengths` is a view of (batch).
template <bool Before, bool After, bool Stacked = false, class Lengths = Absent>
struct Band {
  int queries;
  int keys;
  int before = 0;
  int after = 0;
  Lengths lengths = {};

  TILERY_KERNEL int length(const auto& block, const Assignment& at) const {
    if constexpr (is_given<Lengths>) {
      const int64 given = block.read(lengths, at.batch);
      return static_cast<int>(given < 0 ? 0 : given < keys ? given : keys);
    } else {
      return keys;
    }
  }

  template <bool RowsAreKeys>
  TILERY_KERNEL auto of(const auto& block, const Assignment& at, int first_row) const {
    const int count = length(block, at);
    const int shift = count - queries;
    if constexpr (RowsAreKeys) {
      return Diagonals<After, Before, false>{first_row, count, queries, -shift - after,
                                             before - shift};
    } else {
      return Diagonals<Before, After, Stacked>{first_row, queries, count, shift - before,
                                               shift + after};
    }
  }
};

/// Limits from a view of (batch, heads, rows, 2), which has each row's first column and the one
/// past its last. Neither may fall from one row to the next. That describes packed sequences.
template <class View>
struct Intervals {
  static constexpr bool has_lower = true;
  static constexpr bool has_upper = true;

  View view;
  Assignment at = {};
  int first_row = 0;

  template <bool RowsAreKeys>
  TILERY_KERNEL Intervals of(const auto& /*block*/, const Assignment& own, int row) const {
    return {view, own, row};
  }

  template <int Height>
  [[nodiscard]] TILERY_KERNEL Extent extent(const auto& block) const {
    const int last_row = ty::minimum(first_row + Height, static_cast<int>(view.extent(2))) - 1;
    const auto read = [&](int row, int side) {
      return block.read(view, at.batch, at.head, row, side);
    };
    return {read(first_row, 0), read(last_row, 1), read(last_row, 0), read(first_row, 1)};
  }

  TILERY_KERNEL auto begins(const auto& block, const auto& tile) const {
    return load_for_rows(block, view, tile, at, 0);
  }
  TILERY_KERNEL auto ends(const auto& block, const auto& tile) const {
    return load_for_rows(block, view, tile, at, 1);
  }
  TILERY_KERNEL auto exists(const auto& block, const auto& tile) const {
    return begins(block, tile) < ends(block, tile);
  }
};

/// A stored mask is classed in squares of this side. The tiles' extents must divide it.
inline constexpr int mask_square = 128;

/// `squares` is (batch, heads, rows of squares, columns of squares). Each entry is twice the first
/// column from its own on whose square shows anything, plus 1 if that square is partial. `bits` is
/// (batch, heads, rows, words), with a bit for each column. An additive mask has no bits.
template <class Squares = Absent, class Bits = Absent>
struct StoredMask {
  Squares squares = {};
  Bits bits = {};
};
template <class Squares, class Bits>
StoredMask(Squares, Bits) -> StoredMask<Squares, Bits>;

/// The tiles of one assignment. If they are `Aligned`, they start at multiples of their width.
/// Otherwise they are counted back from the last column that is seen, so that nothing beyond it is
/// ever read.
template <int Height, int Width, bool Aligned, class Limits, class Stored>
class Walk {
 public:
  TILERY_KERNEL Walk(const auto& block, const Limits& limits, const Stored& stored,
                     const Assignment& at, const FastDivisor& parts)
      : limits_(limits), stored_(stored), at_(at), extent_(limits.template extent<Height>(block)) {
    const int first = Aligned ? extent_.begin / Width * Width : extent_.begin;
    const auto steps =
        static_cast<uint32>(extent_.begin < extent_.end ? extent_.end - first + Width - 1 : 0) /
        Width;
    const int origin = Aligned ? first : extent_.end - static_cast<int>(steps) * Width;
    begin_ = origin + static_cast<int>(parts.divide(uint64{steps} * at.part)) * Width;
    end_ = origin + static_cast<int>(parts.divide(uint64{steps} * (at.part + 1))) * Width;
  }

  TILERY_KERNEL Stop first(const auto& block) const { return from(block, begin_); }
  TILERY_KERNEL Stop after(const auto& block, Stop stop) const {
    return from(block, stop.start + Width);
  }
  [[nodiscard]] TILERY_KERNEL bool has(Stop stop) const { return stop.start < end_; }

  /// Puts `fill` in the place of what is hidden. Unless the stop may be the `First`, it is known to
  /// start at a column that exists.
  template <bool First, class Tile, class T>
  TILERY_KERNEL void hide(const auto& block, Tile& tile, Stop stop, T fill) const {
    constexpr bool lower = Limits::has_lower || (First && !Aligned);
    constexpr bool upper = Limits::has_upper || Aligned;
    if ((lower && stop.start < extent_.inner_begin) ||
        (upper && stop.start + Width > extent_.inner_end)) {
      // Counted from a thread's own first column, its others are constants.
      const auto column = ty::iota(tile, ty::Axis<1>{});
      const auto keep = [fill](T x, int c, int begin, int end) {
        return (!lower || (c & ~6) >= begin - (c & 6)) && (!upper || (c & ~6) < end - (c & 6))
                   ? x
                   : fill;
      };
      tile = ty::map(keep, tile, column, limits_.begins(block, tile) - stop.start,
                     limits_.ends(block, tile) - stop.start);
    }
    if constexpr (is_given<decltype(stored_.bits)>) {
      if (stop.partial) hide_by_bits(block, tile, stop.start, fill);
    }
  }

  /// Whether each row is one that counts. Any other may have come from memory that holds NaN.
  TILERY_KERNEL auto exists(const auto& block, const auto& tile) const {
    return limits_.exists(block, tile);
  }

 private:
  TILERY_KERNEL Stop from([[maybe_unused]] const auto& block, int start) const {
    if constexpr (is_given<decltype(stored_.squares)>) {
      static_assert(Aligned && mask_square % Width == 0 && mask_square % Height == 0,
                    "a stored mask needs aligned tiles that divide its squares");
      if (start >= end_) return {start, false};
      const int entry =
          block.read(stored_.squares, at_.batch, at_.head, at_.tile / (mask_square / Height),
                     static_cast<uint32>(start) / mask_square);
      return {ty::maximum(start, (entry >> 1) * mask_square), (entry & 1) != 0};
    } else {
      return {start, false};
    }
  }

  template <class Tile, class T>
  TILERY_KERNEL void hide_by_bits(const auto& block, Tile& tile, int start, T fill) const {
    const auto word = [&](int i) {
      const auto bits =
          load_for_rows(block, stored_.bits, tile, at_, start / 32 + (32 * i < Width ? i : 0));
      return bits >> (Width < 32 ? start % 32 : 0);
    };
    const auto keep = [fill](T x, int c, int a, int b, int d, int e) {
      const int own = c < 64 ? (c < 32 ? a : b) : (c < 96 ? d : e);
      return (own >> (c & 6) & 1 << (c & 25)) != 0 ? x : fill;
    };
    tile = ty::map(keep, tile, ty::iota(tile, ty::Axis<1>{}), word(0), word(1), word(2), word(3));
  }

  Limits limits_;
  Stored stored_;
  Assignment at_;
  Extent extent_;
  int begin_ = 0;
  int end_ = 0;
};

template <bool Aligned, class Limits, class Stored = StoredMask<>>
struct Mask {
  static constexpr bool aligned = Aligned;

  Limits limits;
  Stored stored = {};

  template <bool RowsAreKeys, int Height, int Width>
  TILERY_KERNEL auto walk(const auto& block, const Assignment& at, const FastDivisor& parts) const {
    const auto own = limits.template of<RowsAreKeys>(block, at, static_cast<int>(at.tile) * Height);
    return Walk<Height, Width, Aligned, decltype(limits.template of<RowsAreKeys>(block, at, 0)),
                Stored>(block, own, stored, at, parts);
  }
};

template <bool Aligned, class Limits, class Stored = StoredMask<>>
TILERY_KERNEL Mask<Aligned, Limits, Stored> mask_of(const Limits& limits,
                                                    const Stored& stored = {}) {
  return {limits, stored};
}

}  // namespace tilery::kernels
