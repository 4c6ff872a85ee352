// `extract` on a GPU. If each warp already holds its share of every part, the part stays where it
// is: threads choose among their own values, and lanes pass them on by shuffles.
#pragma once

#include <tilery/tile/cuda/storage.hpp>
#include <tilery/tile/rearrange.hpp>

namespace tilery::detail {

/// A spread whose digits have been split so that each steps either inside a part or between parts.
struct Parts {
  Spread split;
  Digits between = 0;
  bool in_warps = true;  ///< False if the parts are in different warps, or cut a digit unevenly.

  /// Where a part lies once every lane has been given it.
  TILERY_KERNEL constexpr Spread of_one() const {
    Spread result;
    for (int i = 0; i < split.count; ++i) {
      const Digit& digit = split[i];
      const bool inside = (between >> i & 1) == 0;
      if (inside || digit.unit != Unit::value)
        result.add(digit.unit, digit.extent, inside ? digit.axis : no_axis, digit.stride);
    }
    return result;
  }
};

TILERY_KERNEL constexpr Parts parts_of(const Spread& spread, const Ints& whole, const Ints& part) {
  Parts parts;
  int digits[4] = {};
  const auto push = [&](const Digit& digit, bool between) {
    if (digit.extent == 1) return;
    if (between) parts.between |= 1U << parts.split.count;
    parts.split.push(digit);
    const bool fits = ++digits[static_cast<int>(digit.unit)] <= most_unit_digits;
    parts.in_warps = parts.in_warps && fits && (!between || digit.unit <= Unit::lane);
  };
  for (const auto& [unit, extent, axis, stride] : spread) {
    const bool cut = axis != no_axis && part[axis] < whole[axis] && part[axis] < stride * extent;
    const int inside = cut ? greatest(part[axis] / stride, 1) : extent;
    if (cut && (extent % inside != 0 || stride * inside % part[axis] != 0)) parts.in_warps = false;
    push({unit, inside, axis, stride}, false);
    push({unit, extent / inside, axis, stride * inside}, true);
  }
  return parts;
}

template <class ThreadGroup, Spread P, class Whole, class Part>
  requires(parts_of(P, ints_of(Whole{}), ints_of(Part{})).in_warps)
class Extractor<InRegisters<ThreadGroup, P>, Whole, Part> {
  static constexpr Parts parts = parts_of(P, ints_of(Whole{}), ints_of(Part{}));

 public:
  using Storage = InRegisters<ThreadGroup, parts.of_one()>;

  template <class Result, class X>
  TILERY_KERNEL static void run(Result& result, const X& tile, const Point<Part::rank>& origin) {
    const int wanted = holder<Unit::value>(origin);
    const uint32 own = ThreadGroup::index(Unit::lane);
    const uint32 lane = holder<Unit::lane>(origin) +
                        evaluate<parts.split.place(Unit::lane, ~parts.between)>(
                            evaluate<parts.split.pick(Unit::lane, ~parts.between)>(own));
    TILERY_UNROLL
    for (int v = 0; v < Storage::values; ++v) {
      const int first = evaluate<parts.split.place(Unit::value, ~parts.between)>(v);
      auto value = tile.values_[first];
      TILERY_UNROLL
      for (int i = 1; i < InRegisters<ThreadGroup, P>::values / Storage::values; ++i) {
        const int step = evaluate<parts.split.place(Unit::value, parts.between)>(i);
        if (step == wanted) value = tile.values_[first + step];
      }
      if constexpr (parts.split.size(Unit::lane, parts.between) > 1)
        value = map_words(value, [&](uint32 word) { return gpu::read_lane(word, lane); });
      result.values_.set(v, value);
    }
  }

 private:
  /// The index, in a unit, of what holds a part's origin.
  template <Unit U, int I = 0>
  TILERY_KERNEL static int holder([[maybe_unused]] const Point<Part::rank>& origin) {
    if constexpr (I == parts.split.count) {
      return 0;
    } else if constexpr (parts.split[I].unit != U || (parts.between >> I & 1) == 0) {
      return holder<U, I + 1>(origin);
    } else {
      constexpr Digit digit = parts.split[I];
      constexpr int place = parts.split.size(U, (1U << I) - 1);
      return origin[digit.axis] / digit.stride % digit.extent * place + holder<U, I + 1>(origin);
    }
  }
};

}  // namespace tilery::detail
