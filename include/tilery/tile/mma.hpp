// Matrix multiplication of tiles.
#pragma once

#include <tilery/tile/values.hpp>

namespace tilery {
namespace detail {

/// The type in which products of T are summed.
template <class T>
using Accumulated = If<is_float<T>, Widened<T>, int32>;

template <class A, class B, class C>
TILERY_KERNEL constexpr bool can_multiply() {
  using T = Element<A>;
  if constexpr (A::rank != 2 || B::rank != 2 || C::rank != 2) {
    static_assert(never<A>, "mma needs tiles of 2 axes");
  } else if constexpr (A::extent(1) != B::extent(0)) {
    static_assert(never<A>,
                  "mma multiplies (M, K) by (K, N), but the two K differ: ty::transpose?");
  } else if constexpr (C::extent(0) != A::extent(0) || C::extent(1) != B::extent(1)) {
    static_assert(never<A>, "mma of (M, K) by (K, N) needs an accumulator of shape (M, N)");
  } else if constexpr (!is_same<T, Element<B>>) {
    static_assert(never<A>, "mma needs two operands of one element type: use ty::cast");
  } else if constexpr (!is_float<T> && !is_one_of<T, int8, uint8, int16, int32>) {
    static_assert(never<A>, "mma takes floats, and integers that fit int32");
  } else if constexpr (!is_same<Element<C>, Accumulated<T>>) {
    static_assert(never<A>,
                  "mma accumulates double in double, integers in int32, the rest in float");
  } else {
    return true;
  }
  return false;
}

template <class C>
using MatrixTile =
    Tile<Element<C>, typename C::Shape_,
         typename ThreadGroupOf<C>::template MatrixStorage<typename C::Shape_>, typename C::Grain_>;

struct Tf32 {};
struct TruncatedTf32 {};
struct FastFp8 {};

template <class... Option>
inline constexpr bool is_option_of_mma =
    sizeof...(Option) <= 1 && (is_one_of<Option, Tf32, TruncatedTf32, FastFp8> && ...);

template <class T, class... Option>
TILERY_KERNEL constexpr void check_options() {
  static_assert(!(is_one_of<Option, Tf32, TruncatedTf32> || ...) || is_same<T, float>,
                "mma takes ty::tf32 only with float operands");
  static_assert(!is_one_of<FastFp8, Option...> || is_one_of<T, float8_e4m3fn, float8_e5m2>,
                "mma takes ty::fast_fp8 only with fp8 operands");
}

}  // namespace detail

/// As `mma`'s last argument, lets a GPU round float operands to 11 significant bits for speed.
TILERY_CONSTANT detail::Tf32 tf32{};
/// Likewise, but it may also cut the other bits off, as wgmma does.
TILERY_CONSTANT detail::TruncatedTf32 truncated_tf32{};
/// As `mma`'s last argument, lets a GPU add products of fp8 in about 14 significant bits for speed.
TILERY_CONSTANT detail::FastFp8 fast_fp8{};

/// accumulator + a * b, with the accumulator's validity. What is not valid in `a` or `b`, or lies
/// outside their common K, counts as zero.
template <detail::TileLike A, detail::TileLike B, detail::TileLike C, class... Option>
  requires(detail::is_option_of_mma<Option...>)
TILERY_KERNEL auto mma(const A& a, const B& b, const C& accumulator, Option... option) {
  detail::check_options<detail::Element<A>, Option...>();
  if constexpr (detail::can_multiply<A, B, C>()) {
    using Result = detail::MatrixTile<C>;
    using Storage = typename Result::Storage_;
    Result result = detail::moved_to<Storage>(detail::resident(accumulator));
    multiply_values(Storage{}, result, a, b, detail::intersect(a.valid_[1], b.valid_[0]),
                    option...);
    return result;
  } else {
    return accumulator;
  }
}

/// a * b, valid in the valid rows of `a` and the valid columns of `b`.
template <detail::TileLike A, detail::TileLike B, class... Option>
  requires(detail::is_option_of_mma<Option...>)
TILERY_KERNEL auto mma(const A& a, const B& b, Option... option) {
  using T = detail::Accumulated<detail::Element<A>>;
  using S = Shape<A::extent(0), B::extent(B::rank - 1)>;
  using Storage = typename detail::ThreadGroupOf<A>::template MatrixStorage<S>;
  using G =
      detail::Grain<detail::nth(typename A::Grain_{}, 0), detail::nth(typename B::Grain_{}, 1)>;
  Tile<T, S, Storage, G> zeros;
  zeros.valid_ = {{a.valid_[0], b.valid_[B::rank - 1]}};
  generate_values(Storage{}, zeros, detail::Constant<T>{0});
  return mma(a, b, zeros, option...);
}

namespace detail {

/// Operand `x` of an mma, whole, with zeros wherever it must not count. K is its axis `Inner`.
template <int Inner, class X>
TILERY_KERNEL auto zeroed(const X& x, Interval common) {
  const auto& tile = resident(x);
  using Source = Plain<decltype(tile)>;
  Tile<Element<X>, typename Source::Shape_, typename Source::Storage_,
       Lift<Grain, replaced(ints_of(typename Source::Grain_{}), Inner, 1)>>
      narrowed;
  narrowed.values_ = tile.values_;
  narrowed.valid_ = tile.valid_;
  narrowed.valid_[Inner] = common;
  return fill(narrowed, Element<X>{});
}

}  // namespace detail
}  // namespace tilery
