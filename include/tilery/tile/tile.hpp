// Tile: a small array of static shape that knows which of its elements lie inside its tensor.
//
// The language is written once, against a Storage that says where the values live: in an array on a
// CPU, or spread over registers on a GPU. A back end supplies its Storage, a ThreadGroup (the kind
// of block that runs the kernel), and the few primitives named *_values, which are found by
// argument.
#pragma once

#include <tilery/core/error.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/core/int.hpp>
#include <tilery/tile/shape.hpp>
#include <tilery/tile/validity.hpp>

namespace tilery {

template <class T, class S, class Storage, class G>
struct Tile {
  using value_type = T;
  static constexpr int rank = S::rank;
  TILERY_KERNEL static constexpr S shape() { return {}; }
  TILERY_KERNEL static constexpr int extent(int axis) { return S::extent(axis); }

  // Members that end in an underscore are the library's own.
  using Shape_ = S;
  using Storage_ = Storage;
  using Grain_ = G;
  typename Storage::template Values<T, S> values_;
  detail::Box<rank> valid_;

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): every operation writes all values.
  TILERY_KERNEL Tile() : valid_(detail::whole_box(S{})) {}
  Tile(const Tile&) = default;
  ~Tile() = default;

  /// A variable keeps its type, shape and validity, so that an accumulator never shrinks unnoticed.
  // NOLINTNEXTLINE(cert-oop54-cpp): comparing addresses would keep both tiles out of registers.
  TILERY_KERNEL Tile& operator=(const Tile& other) {
    assign_(other);
    return *this;
  }
  template <class Other>
  TILERY_KERNEL Tile& operator=(const Other& other) {
    if constexpr (requires { other.resident_(); }) {
      assign_(other.resident_());
    } else {
      static_assert(detail::never<Other>, "only a tile can be assigned to a tile: see full_like");
    }
    return *this;
  }

  // These exist only to say what to write instead.
  TILERY_KERNEL explicit operator bool() const {
    static_assert(detail::never<T>,
                  "a tile is not a condition: use ty::select, or ty::item(ty::any(...))");
    return false;
  }
  template <class Index>
  TILERY_KERNEL T operator[](Index /*index*/) const {
    static_assert(detail::never<Index>, "a tile has no subscript: use ty::extract, then ty::item");
    return {};
  }

  TILERY_KERNEL const Tile& resident_() const { return *this; }

  template <class U, class OtherShape, class OtherStorage, class OtherGrain>
  TILERY_KERNEL void assign_(const Tile<U, OtherShape, OtherStorage, OtherGrain>& other) {
    if constexpr (!detail::is_same<S, OtherShape>) {
      static_assert(detail::never<U>, "assignment cannot change a tile's shape");
    } else if constexpr (!detail::is_same<T, U>) {
      static_assert(detail::never<U>,
                    "assignment cannot change a tile's element type: use ty::cast");
    } else {
      static_assert(stays_whole_(G{}, OtherGrain{}),
                    "a ragged tile is assigned to a whole one: make it whole with ty::fill");
      if constexpr (!G::whole) {
        TILERY_UNROLL
        for (int a = 0; a < rank; ++a) {
          detail::require(valid_[a] == other.valid_[a],
                          "assignment changes which elements of a tile are valid: use ty::fill");
        }
      }
      if constexpr (detail::is_same<Storage, OtherStorage>) {
        values_ = other.values_;
      } else {
        move_values(Storage{}, *this, other);
      }
    }
  }

  template <int... Own, int... Other>
  TILERY_KERNEL static constexpr bool stays_whole_(detail::Grain<Own...> /*own*/,
                                                   detail::Grain<Other...> /*other*/) {
    return ((Own != 0 || Other == 0) && ...);
  }
};

namespace detail {

/// A Tile, or something that reads as one, such as a tile that a pipeline has staged.
template <class X>
concept TileLike = requires { typename Plain<X>::Grain_; };

template <class X>
concept ScalarLike = Integer<X> || is_float<X> || is_same<X, bool>;

/// Operands of a mathematical function: tiles, scalars or both.
template <class... Xs>
concept Numbers = ((TileLike<Xs> || ScalarLike<Xs>) && ...);

/// Operands of an elementwise operation: at least one tile, and otherwise scalars.
template <class... Xs>
concept Operands = (TileLike<Xs> || ...) && Numbers<Xs...>;

/// X as a Tile proper or as a plain value.
template <class X>
TILERY_KERNEL decltype(auto) resident(const X& x) {
  if constexpr (TileLike<X>) {
    return x.resident_();
  } else if constexpr (is_int<X>) {
    return static_cast<typename X::value_type>(x);
  } else {
    return x;
  }
}

template <class X>
struct ValueTypeOf : Type<X> {};
template <class X>
  requires(TileLike<X> || is_int<X>)
struct ValueTypeOf<X> : Type<typename X::value_type> {};
template <class X>
using Element = typename ValueTypeOf<X>::type;

template <class X>
using ThreadGroupOf = typename X::Storage_::ThreadGroup;

/// X with another element type.
template <class T, class X>
using TileOf = Tile<T, typename X::Shape_, typename X::Storage_, typename X::Grain_>;

/// A whole tile where a thread group puts it by default.
template <class T, class S, class ThreadGroup>
using WholeTile =
    Tile<T, S, typename ThreadGroup::template Storage<S, S::rank - 1>, Whole<S::rank>>;

/// `tile` with its values where Storage keeps them.
template <class Storage, class X>
TILERY_KERNEL decltype(auto) moved_to(const X& tile) {
  if constexpr (is_same<Storage, typename X::Storage_>) {
    return tile;
  } else {
    Tile<Element<X>, typename X::Shape_, Storage, typename X::Grain_> result;
    result.valid_ = tile.valid_;
    move_values(Storage{}, result, tile);
    return result;
  }
}

/// The ThreadGroup and Storage of a back end that keeps every tile in the same way.
template <class Self>
struct UniformStorage {
  using ThreadGroup = Self;
  template <class S, int Fastest>
  using Storage = Self;
  template <class S>
  using MatrixStorage = Self;
  template <class S>
  using Projected = Self;
  template <class Sources>
  using Relabelled = Self;
  template <class S, int A>
  using LineStorage = Self;
  template <int A, int Count>
  using Stacked = Self;
  template <int A>
  using Interleaved = Self;
};

}  // namespace detail
}  // namespace tilery
