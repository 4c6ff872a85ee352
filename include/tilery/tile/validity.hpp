// Which elements of a tile lie inside its tensor: one interval for each axis.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/array.hpp>
#include <tilery/tile/shape.hpp>

namespace tilery::detail {

/// begin <= end.
struct Interval {
  int begin;
  int end;

  TILERY_KERNEL constexpr int size() const { return end - begin; }
  TILERY_KERNEL constexpr bool contains(int i) const { return begin <= i && i < end; }

  TILERY_KERNEL friend constexpr bool operator==(Interval a, Interval b) {
    return a.size() == b.size() && (a.begin == b.begin || a.size() == 0);
  }
};

TILERY_KERNEL constexpr Interval intersect(Interval a, Interval b) {
  const int begin = greatest(a.begin, b.begin);
  return {begin, greatest(begin, least(a.end, b.end))};
}

/// The part of a tile axis of `extent` that lies in [0, length) when it starts at `origin`.
TILERY_KERNEL constexpr Interval clip(int64 origin, int extent, int64 length) {
  const int64 begin = origin >= 0 ? 0 : origin < -extent ? extent : -origin;
  const int64 end = origin < -extent ? extent : least<int64>(length - origin, extent);
  return {static_cast<int>(begin), static_cast<int>(greatest(begin, end))};
}

template <int Rank>
using Box = Array<Interval, Rank>;

template <int... Extents>
TILERY_KERNEL constexpr Box<sizeof...(Extents)> whole_box(Shape<Extents...> /*shape*/) {
  return {{Interval{0, Extents}...}};
}

/// What is known of a tile's intervals at compile time. Along each axis both ends are multiples of
/// the grain, so one test can serve a whole vector. A grain of 0 says that the axis is whole, and
/// needs no test; that way the grain of an intersection is always the gcd.
template <int... Gs>
struct Grain {
  static constexpr bool whole = ((Gs == 0) && ...);
};

template <int Rank>
using Whole = Lift<Grain, repeated(0, Rank)>;

}  // namespace tilery::detail
