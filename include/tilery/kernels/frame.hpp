// Frame: one block's place in the matrix that a generated kernel works on, and its operands' tiles.
//
// Every operand is seen as (rows, cols). Block (x, y, z) has the tile in column x and in row
// y + z * count(1). Operand tiles pass as whole, whatever lies past the matrix's edge: stores stop
// at their own view, and reductions take their validity from `bounds`.
#pragma once

#include <tilery/tile/block.hpp>

namespace tilery::detail::kernels {

/// The axes along which an operand's value changes; it is broadcast along the others.
inline constexpr int along_rows = 1;
inline constexpr int along_cols = 2;
inline constexpr int along_both = 3;
/// Its view is (cols, rows), because it is contiguous along the rows.
inline constexpr int transposed = 7;

template <int Varies, class V>
struct Viewed {
  V view;
};

/// Stands for a pointer to each element, null past the edge, from which a lookup starts.
template <int Varies, class V>
struct Table {
  V view;
};

/// Stands for each element's position along an axis.
template <class Index, int A>
struct Positions {};

/// A view whose promises the host has checked.
template <int Alignment, int Divisor, class T, class Map>
TILERY_KERNEL View<T, Map, Alignment, Divisor> promised(T* data, const Map& map) {
  return {data, {map}};
}

template <int Varies, class V>
TILERY_KERNEL Viewed<Varies, V> operand(const V& view) {
  return {view};
}
template <int Varies, class V>
TILERY_KERNEL Table<Varies, V> table(const V& view) {
  return {view};
}

template <class T, class Stored>
TILERY_KERNEL T look_up(const Stored* base, int64 index, int64 extent, int64 stride) {
  const bool inside = base != nullptr && static_cast<uint64>(index) < static_cast<uint64>(extent);
  return inside ? convert<T>(base[index * stride]) : T{};
}

/// `Divisor` divides the number of columns. If `Shifted`, tiles have one row, and start `shift`
/// columns early: at a vector's boundary.
template <class Context, class S, int Divisor, bool Shifted>
class Frame {
 protected:
  using Home = typename Context::Team::template Home<S, 1>;
  using Index = Coordinate<2>;

  template <int Varies>
  using Part = Shape<(Varies & along_rows) != 0 ? S::extent(0) : 1,
                     (Varies & along_cols) != 0 ? S::extent(1) : 1>;
  template <int Varies>
  using Form = Like<Part<Varies>, typename Home::template Projected<Part<Varies>>>;

 public:
  TILERY_KERNEL Frame(const Block<Context>& block, int64 rows, int64 cols)
      : block_(block),
        lengths_{{rows, cols}},
        own_{{block.id(1) + block.id(2) * block.count(1), block.id(0)}} {}

  /// Starts this block's tiles where this operand's row has its vectors of `Width`.
  template <int Width, class V>
  TILERY_KERNEL void shift_for(const Viewed<along_both, V>& x) {
    const int64 first = x.view.addressing_.locate({{own_[0], 0}}).offset;
    const uint64 base = reinterpret_cast<uint64>(x.view.data_) / sizeof(*x.view.data_);
    shift_ = static_cast<int>((base + first) % uint64{Width});
  }

  /// An operand's tile at this block's own index.
  template <class X>
  TILERY_KERNEL auto hold(const X& x) const {
    return fetch(x, own_);
  }

 protected:
  /// The coordinate of a tile's first element in an operand.
  template <int Varies>
  TILERY_KERNEL Index origin(const Index& at) const {
    return {{(Varies & along_rows) != 0 ? at[0] * S::extent(0) : 0,
             (Varies & along_cols) != 0 ? at[1] * S::extent(1) - shift_ : 0}};
  }

  template <int Varies, class V>
  TILERY_KERNEL auto fetch(const Viewed<Varies, V>& x, const Index& at) const {
    WholeLike<typename V::value_type, Form<Varies>> tile;
    if constexpr (Varies == transposed) {
      const auto across = block_.load(x.view, shape<S::extent(1), S::extent(0)>, at[1], at[0]);
      tile.values_ = moved_to<Home>(transpose(across)).values_;
    } else if constexpr (Shifted && (Varies & along_cols) != 0) {
      const Index first = origin<Varies>(at);
      tile.values_ = block_.load_at(x.view, Form<Varies>{}, first[0], first[1]).values_;
    } else {
      tile.values_ = block_
                         .load(x.view, Form<Varies>{}, (Varies & along_rows) != 0 ? at[0] : 0,
                               (Varies & along_cols) != 0 ? at[1] : 0)
                         .values_;
    }
    return tile;
  }

  template <int Varies, class V>
  TILERY_KERNEL auto fetch(const Table<Varies, V>& x, const Index& at) const {
    const Index first = origin<Varies>(at);
    return generate<Form<Varies>>([&](const Point<2>& point) {
      const Index where{{first[0] + point[0], first[1] + point[1]}};
      return contains(x.view, where) ? x.view.data_ + x.view.addressing_.locate(where).offset
                                     : nullptr;
    });
  }

  template <class T, int A>
  TILERY_KERNEL auto fetch(Positions<T, A> /*positions*/, const Index& at) const {
    const auto first = static_cast<T>(origin<along_both>(at)[A]);
    return generate<Form<1 << A>>([&](const Point<2>& point) -> T { return first + point[A]; });
  }

  template <TileLike X>
  TILERY_KERNEL const X& fetch(const X& tile, const Index& /*at*/) const {
    return tile;
  }

  /// An operand that does not vary along an axis is written by the first block along it.
  template <int Varies, class V, class X>
  TILERY_KERNEL void put(const Viewed<Varies, V>& y, const X& tile, const Index& at) const {
    if constexpr (Varies == transposed) {
      block_.store(y.view, transpose(tile), at[1], at[0]);
    } else if constexpr (Shifted && (Varies & along_cols) != 0) {
      block_.store_at(y.view, tile, at[0], origin<Varies>(at)[1]);
    } else {
      block_.store(y.view, tile, at[0], at[1]);
    }
  }

  /// A tile of the full shape that holds nothing but validity: the matrix's along axis A, if any.
  template <int A>
  TILERY_KERNEL auto bounds(const Index& at) const {
    Tile<bool, S, Home, Grain<A == 0 ? 1 : 0, A == 1 ? (Shifted ? 1 : Divisor) : 0>> tile;
    tile.values_ = {};
    if constexpr (A >= 0)
      tile.valid_[A] = clip(origin<along_both>(at)[A], S::extent(A), lengths_[A]);
    // The same value, in a form from which the compiler sees that only the first vector is cut.
    if constexpr (A == 1) tile.valid_[1].begin = at[1] == 0 ? shift_ : 0;
    return tile;
  }

  Block<Context> block_;
  Index lengths_;
  Index own_;
  int shift_ = 0;
};

}  // namespace tilery::detail::kernels
