// Moving a tile's elements to other positions on a CPU.
#pragma once

#include <tilery/tile/cpu/home.hpp>
#include <tilery/tile/cpu/simd.hpp>
#include <tilery/tile/piece.hpp>

namespace tilery::detail {

template <class Result, class X, int... Sources>
void relabel_values(Cpu /*home*/, Result& result, const X& tile, Sequence<Sources...> /*sources*/) {
  constexpr Ints pitches = pitches_of(ints_of(typename X::Shape_{}));
  using Read =
      Piece<Result, Sequence<(Sources < 0 ? 0 : pitches[Sources < 0 ? 0 : Sources])...>, 1>;
  constexpr int last = Result::rank - 1;
  constexpr int64 step = nth(typename Read::Pitches{}, last);
  Box<Result::rank> box = whole_box(Result::shape());
  if constexpr (last > 0 && step > 1 && nth(typename Read::Pitches{}, last - 1) == 1) {
    box[last].end = box[last - 1].end = 1;
    for_each_point(box, [&](const Point<Result::rank>& first) {
      simd::transpose(Result::extent(last), Result::extent(last - 1), address(result, first),
                      Result::extent(last), tile.values_.items + Read::offset(first), step);
    });
  } else {
    for_each_point(box, [&](const Point<Result::rank>& point) {
      *address(result, point) = tile.values_[Read::offset(point)];
    });
  }
}

template <int64 Size, class Target, class... Sources>
void rearrange_values(Cpu /*team*/, Int<Size> /*size*/, const Target& target,
                      const Sources&... sources) {
  const auto read_from = [&](const auto* buffer) {
    for_each_point(whole_box(target.tile.shape()), [&](const auto& point) {
      *address(target.tile, point) = buffer[target.start + Target::offset(point)];
    });
  };
  if constexpr (sizeof...(Sources) == 1) {
    // A lone source is row-major and fills the buffer, so it is the buffer.
    read_from(+sources.tile.values_.items...);
  } else {
    Element<typename Target::Tile> buffer[Size];
    const auto write = [&](const auto& source) {
      for_each_point(whole_box(source.tile.shape()), [&](const auto& point) {
        buffer[source.start + source.offset(point)] = *address(source.tile, point);
      });
    };
    (write(sources), ...);
    read_from(+buffer);
  }
}

}  // namespace tilery::detail
