// Spread: where each element of a tile lives on a GPU.
//
// Four indices name a register: the value within a thread, the lane within a warp, the warp within
// a block and the block within a cluster. Each index is written in mixed radix, and each of its
// digits steps along one axis of the tile. A (4, 512) tile over 128 threads is:
//
//   unit    extent  axis  stride
//   value      8     1       1     a thread holds 8 neighbours: one 16-byte access of bfloat16
//   value      2     0       2     ... in two rows
//   lane      32     1       8     a warp covers 256 columns
//   warp       2     1     256     two warps share a row
//   warp       2     0       1
//
// A digit on no axis repeats: the threads that it tells apart hold copies. The digits of an axis
// may cover more than its extent, and the slots beyond it hold nothing. Reducing or broadcasting an
// axis, and transposing, only edit this table. Every function here also runs at run time.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/layout/modes.hpp>
#include <tilery/tile/shape.hpp>

namespace tilery::detail {

inline constexpr int warp_size = 32;
inline constexpr int warpgroup_size = 128;
inline constexpr int no_axis = -1;

enum class Unit : uint8 { value, lane, warp, block };

struct Digit {
  Unit unit = Unit::value;
  int extent = 0;
  int axis = 0;
  int stride = 0;

  TILERY_KERNEL friend constexpr bool operator==(const Digit& a, const Digit& b) {
    return a.unit == b.unit && a.extent == b.extent && a.axis == b.axis && a.stride == b.stride;
  }
};

/// A set of a spread's digits, one bit each.
using Digits = uint32;
inline constexpr Digits all_digits = ~Digits{0};

inline constexpr int most_unit_digits = 6;
using UnitModes = Modes<most_unit_digits>;

/// Digits are sorted by unit, fastest first, and merged, so that equal spreads are equal values.
struct Spread : List<Digit, 20> {
  /// Adds the slowest digit of its unit.
  TILERY_KERNEL constexpr void add(Unit unit, int extent, int axis, int stride) {
    if (extent == 1) return;
    if (axis == no_axis) stride = 0;
    int at = 0;
    while (at < count && items[at].unit <= unit) ++at;
    if (at > 0 && items[at - 1].unit == unit && items[at - 1].axis == axis &&
        items[at - 1].extent * items[at - 1].stride == stride) {
      items[at - 1].extent *= extent;
      return;
    }
    push({});
    for (int i = count - 1; i > at; --i) items[i] = items[i - 1];
    items[at] = {unit, extent, axis, stride};
  }

  TILERY_KERNEL constexpr Digits on(int axis) const {
    Digits digits = 0;
    for (int i = 0; i < count; ++i) digits |= items[i].axis == axis ? 1U << i : 0;
    return digits;
  }

  /// How many values these digits of a unit take together.
  TILERY_KERNEL constexpr int size(Unit unit, Digits digits = all_digits) const {
    int product = 1;
    for (int i = 0; i < count; ++i) product *= has(unit, digits, i) ? items[i].extent : 1;
    return product;
  }

  /// The length that the digits of an axis span: its extent or more.
  TILERY_KERNEL constexpr int cover(int axis) const {
    int product = 1;
    for (const Digit& digit : *this) product *= digit.axis == axis ? digit.extent : 1;
    return product;
  }

  /// How many of a thread's first values are neighbours along an axis.
  TILERY_KERNEL constexpr int run(int axis) const {
    const Digit& first = items[0];
    return count > 0 && first.unit == Unit::value && first.axis == axis && first.stride == 1
               ? first.extent
               : 1;
  }

  /// How many neighbours along an axis one warp-wide access of a run reaches.
  TILERY_KERNEL constexpr int reach(int axis) const {
    for (const Digit& digit : *this) {
      if (digit.unit == Unit::lane && digit.axis == axis && digit.stride == run(axis)) {
        return digit.extent * digit.stride;
      }
    }
    return run(axis);
  }

  /// From a unit's index to its part of the coordinate along an axis.
  TILERY_KERNEL constexpr UnitModes coordinate(Unit unit, int axis) const {
    UnitModes modes;
    for (const Digit& digit : *this) {
      if (digit.unit == unit) modes.append({digit.extent, digit.axis == axis ? digit.stride : 0});
    }
    return modes;
  }

  /// From a unit's index to the number that just these digits spell.
  TILERY_KERNEL constexpr UnitModes pick(Unit unit, Digits digits) const {
    UnitModes modes;
    for (int i = 0, place = 1; i < count; ++i) {
      if (items[i].unit == unit) modes.append({items[i].extent, has(unit, digits, i) ? place : 0});
      if (has(unit, digits, i)) place *= items[i].extent;
    }
    return modes;
  }

  /// The inverse of `pick`: from that number to the unit's index, with its other digits zero.
  TILERY_KERNEL constexpr UnitModes place(Unit unit, Digits digits) const {
    UnitModes modes;
    for (int i = 0, place = 1; i < count; ++i) {
      if (has(unit, digits, i)) modes.append({items[i].extent, place});
      if (items[i].unit == unit) place *= items[i].extent;
    }
    return modes;
  }

  /// The digits on the axes where `extents` is 1.
  TILERY_KERNEL constexpr Digits collapsed(const Ints& extents) const {
    Digits digits = 0;
    for (int a = 0; a < extents.count; ++a) digits |= extents[a] == 1 ? on(a) : 0;
    return digits;
  }

  /// The spread of a reduction to `extents`, and of an operand that broadcasts from them.
  TILERY_KERNEL constexpr Spread projected(const Ints& extents) const {
    Spread result;
    for (const Digit& digit : *this) {
      const bool stays = digit.axis != no_axis && extents[digit.axis] > 1;
      if (stays || digit.unit != Unit::value) {
        result.add(digit.unit, digit.extent, stays ? digit.axis : no_axis, digit.stride);
      }
    }
    return result;
  }

  /// For a tile of extent 1 along an axis: the spread that gives each holder `copies` along it.
  TILERY_KERNEL constexpr Spread stacked(int axis, int copies) const {
    Spread result;
    result.add(Unit::value, copies, axis, 1);
    for (const Digit& digit : *this) result.add(digit.unit, digit.extent, digit.axis, digit.stride);
    return result;
  }

  /// The spread in which each element has become two neighbours along an axis.
  TILERY_KERNEL constexpr Spread interleaved(int axis) const {
    Spread result;
    result.add(Unit::value, 2, axis, 1);
    for (const Digit& digit : *this) {
      result.add(digit.unit, digit.extent, digit.axis, digit.stride * (digit.axis == axis ? 2 : 1));
    }
    return result;
  }

  /// New axis a is old axis sources[a].
  TILERY_KERNEL constexpr Spread relabelled(const Ints& sources) const {
    Spread result = *this;
    for (int i = 0; i < count; ++i) {
      for (int a = 0; a < sources.count; ++a) {
        if (items[i].axis != no_axis && items[i].axis == sources[a]) result[i].axis = a;
      }
    }
    return result;
  }

 private:
  TILERY_KERNEL constexpr bool has(Unit unit, Digits digits, int i) const {
    return items[i].unit == unit && (digits >> i & 1) != 0;
  }
};

/// What a launch fixes about its tiles' spreads.
struct Geometry {
  int threads = 128;
  int cluster = 1;
  int vector = 8;    ///< The most neighbours that a thread holds in a run.
  int width = 1024;  ///< The most threads of a block along a tile's fastest axis.
};

/// The least divisor of `available` that is `wanted` or more, but none above `limit`.
TILERY_KERNEL constexpr int share_of(int available, int wanted, int limit) {
  int share = 1;
  for (int d = 2; d <= least(available, limit) && share < wanted; ++d) {
    if (available % d == 0) share = d;
  }
  return share;
}

/// Deals lanes, warps and blocks to the fastest axis first, and then from the last axis to the
/// first. What the fastest axis gets depends on its own extent alone, so a (1, N) tile lies where
/// broadcasting against any (M, N) tile wants it.
TILERY_KERNEL constexpr Spread default_spread(const Ints& extents, int fastest, Geometry geometry) {
  Spread spread;
  int left[] = {geometry.vector, warp_size, geometry.threads / warp_size, geometry.cluster};
  for (int turn = extents.count; turn >= 0; --turn) {
    if (turn == fastest) continue;
    const bool first = turn == extents.count;
    const int axis = first ? fastest : turn;
    int stride = first ? gcd(extents[axis], geometry.vector) : 1;
    int threads = first ? geometry.width : geometry.threads;
    spread.add(Unit::value, stride, axis, 1);
    for (int unit = 1; unit < 4; ++unit) {
      const int wanted = divide_up(extents[axis], stride);
      const int share = share_of(left[unit], wanted, unit < 3 ? threads : geometry.cluster);
      spread.add(static_cast<Unit>(unit), share, axis, stride);
      left[unit] /= share;
      threads /= share;
      stride *= share;
    }
    spread.add(Unit::value, divide_up(extents[axis], stride), axis, stride);
  }
  for (int unit = 1; unit < 4; ++unit) spread.add(static_cast<Unit>(unit), left[unit], no_axis, 0);
  return spread;
}

/// Keeps each line along an axis inside one warp, with the digits of a power of two.
TILERY_KERNEL constexpr Spread line_spread(const Ints& extents, int axis, Geometry geometry) {
  Spread spread = default_spread(replaced(extents, axis, ceil_power_of_two(extents[axis])), axis,
                                 {geometry.threads, 1, geometry.vector, warp_size});
  spread.add(Unit::block, geometry.cluster, no_axis, 0);
  return spread;
}

/// How the tensor cores divide an (m, n) result among warps; zeros if they cannot hold it.
struct WarpGrid {
  int rows = 0;
  int columns = 0;
};

TILERY_KERNEL constexpr WarpGrid matrix_warps(int m, int n, Geometry geometry) {
  if (m % 16 != 0 || n % 8 != 0 || geometry.cluster > 1) return {};
  const int warps = geometry.threads / warp_size;
  const int rows = gcd(warps, m / 16);
  return {rows, gcd(warps / rows, n / 8)};
}

/// The layout of mma.sync and wgmma results, in pieces of (16, 8) a warp. With one column of warps
/// it is also that of their left operand, so a result can feed the next product in place.
TILERY_KERNEL constexpr Spread fragment_spread(int m, int n, WarpGrid warps, Geometry geometry) {
  Spread spread;
  spread.add(Unit::value, 2, 1, 1);
  spread.add(Unit::value, 2, 0, 8);
  spread.add(Unit::value, n / 8 / warps.columns, 1, 8);
  spread.add(Unit::value, m / 16 / warps.rows, 0, 16 * warps.rows);
  spread.add(Unit::lane, 4, 1, 2);
  spread.add(Unit::lane, 8, 0, 1);
  spread.add(Unit::warp, warps.rows, 0, 16);
  spread.add(Unit::warp, warps.columns, 1, n / warps.columns);
  spread.add(Unit::warp, geometry.threads / warp_size / warps.rows / warps.columns, no_axis, 0);
  return spread;
}

TILERY_KERNEL constexpr Spread matrix_spread(int m, int n, Geometry geometry) {
  const WarpGrid warps = matrix_warps(m, n, geometry);
  return warps.rows > 0 ? fragment_spread(m, n, warps, geometry)
                        : default_spread({{m, n}, 2}, 1, geometry);
}

}  // namespace tilery::detail
