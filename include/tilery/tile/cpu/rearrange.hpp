// Moving a tile's elements to other positions on a CPU.
#pragma once

#include <tilery/tile/cpu/simd.hpp>
#include <tilery/tile/cpu/storage.hpp>
#include <tilery/tile/piece.hpp>

namespace tilery::detail {

/// Sets each element of `tile` to buffer[offset], by the pitches of `Read`.
template <class Read, class X, class T>
void read_piece(X& tile, const T* buffer) {
  using Pitches = typename Read::Pitches;
  constexpr int last = X::rank - 1;
  constexpr int64 step = nth(Pitches{}, last);
  Box<X::rank> starts = whole_box(X::shape());
  if constexpr (step == 1) {
    for_each_line<last>(starts, [&](const Point<X::rank>& first, int /*length*/) {
      simd::copy(X::extent(last), address(tile, first), buffer + Read::offset(first));
    });
  } else if constexpr (last > 0 && step > 1 && nth(Pitches{}, last - 1) == 1) {
    starts[last].end = starts[last - 1].end = 1;
    for_each_point(starts, [&](const Point<X::rank>& first) {
      simd::transpose(X::extent(last), X::extent(last - 1), address(tile, first), X::extent(last),
                      buffer + Read::offset(first), step);
    });
  } else {
    for_each_point(starts, [&](const Point<X::rank>& point) {
      *address(tile, point) = buffer[Read::offset(point)];
    });
  }
}

template <class Result, class X, int... Sources>
void relabel_values(Cpu /*storage*/, Result& result, const X& tile,
                    Sequence<Sources...> /*sources*/) {
  constexpr Ints pitches = pitches_of(ints_of(typename X::Shape_{}));
  using Read =
      Piece<Result, Sequence<(Sources < 0 ? 0 : pitches[Sources < 0 ? 0 : Sources])...>, 1>;
  read_piece<Read>(result, +tile.values_.items);
}

template <class Result, class X>
void interleave_values(Cpu /*storage*/, Result& result, const X& even, const X& odd) {
  for (int i = 0; i < X::Shape_::size; ++i) {
    result.values_[2 * i] = even.values_[i];
    result.values_[2 * i + 1] = odd.values_[i];
  }
}

template <int64 Size, class Target, class... Sources>
void rearrange_values(Cpu /*group*/, Int<Size> /*size*/, const Target& target,
                      const Sources&... sources) {
  const auto read_from = [&](const auto* buffer) {
    read_piece<Target>(target.tile, buffer + target.start);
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
