// Elements of 4 bits, which memory holds two to a byte.
#pragma once

#include <tilery/tile/operators.hpp>
#include <tilery/tile/values.hpp>

namespace tilery {
namespace detail {

/// The form of X with twice as many elements along its last axis, in `Storage`.
template <class T, class X, class Storage>
TILERY_KERNEL auto twice_as_wide(const X& tile) {
  constexpr int last = X::rank - 1;
  constexpr Ints grains = ints_of(typename X::Grain_{});
  Tile<T, Lift<Shape, replaced(ints_of(X::shape()), last, 2 * X::extent(last))>, Storage,
       Lift<Grain, replaced(grains, last, 2 * grains[last])>>
      result;
  result.valid_ = tile.valid_;
  result.valid_[last] = {2 * tile.valid_[last].begin, 2 * tile.valid_[last].end};
  return result;
}

/// A back end may specialise this for tiles that it can unpack more quickly.
template <class T, class X>
struct Int4Unpacker {
  template <class Zeros>
  TILERY_KERNEL static auto run(const X& packed, const Zeros& zeros) {
    const auto& bytes = resident(packed);
    const auto nibbles = [&](int shift) {
      const auto nibble = [=](Element<X> byte, int zero) {
        constexpr int sign = is_signed_integer<Element<X>> ? 8 : 0;
        return convert<T>(((byte >> shift & 15) ^ sign) - sign - (zero & 15));
      };
      return map_zipped(nibble, bytes, zeros);
    };
    using Storage = typename X::Storage_;
    auto result = twice_as_wide<T, X, typename Storage::template Interleaved<X::rank - 1>>(packed);
    interleave_values(Storage{}, result, nibbles(0), nibbles(4));
    return result;
  }

  template <class Values, class Scales>
  TILERY_KERNEL static auto scaled(const Values& values, const Scales& scales) {
    return cast<T>(values * scales);
  }
};

}  // namespace detail

/// A tile twice as wide: each byte gives its low four bits and then its high four, less `zero`.
/// They are from 0 to 15 in a uint8, and from -8 to 7 in an int8.
template <class T, detail::TileLike X>
TILERY_KERNEL auto unpack_int4(const X& bytes, int zero = 0) {
  static_assert(detail::is_one_of<detail::Element<X>, uint8, int8>,
                "unpack_int4 takes a tile of uint8 or int8");
  detail::require(0 <= zero && zero < 16, "unpack_int4: the zero point must be from 0 to 15");
  return detail::Int4Unpacker<T, X>::run(bytes, zero);
}

/// The same times `scales`, a tile of T that broadcasts to it. Each product is rounded to T.
/// `zero` may be a column of uint8, with one for each row, of which the low four bits count.
template <class T, detail::TileLike X, class Zero, detail::TileLike Scales>
TILERY_KERNEL auto unpack_int4(const X& bytes, const Zero& zero, const Scales& scales) {
  static_assert(detail::is_same<detail::Element<Scales>, T>,
                "unpack_int4: the scales must have the result's type: use ty::cast");
  using Unpacker = detail::Int4Unpacker<T, X>;
  if constexpr (detail::TileLike<Zero>) {
    static_assert(
        detail::is_same<detail::Element<Zero>, uint8> && Zero::Grain_::whole &&
            detail::is_same<typename Zero::Shape_, Shape<X::extent(0), 1>>,
        "unpack_int4: zero points must be a whole column of uint8, with one for each row");
    return Unpacker::scaled(Unpacker::run(bytes, zero), scales);
  } else {
    return Unpacker::scaled(unpack_int4<T>(bytes, zero), scales);
  }
}

}  // namespace tilery
