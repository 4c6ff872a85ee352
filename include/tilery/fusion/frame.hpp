// Frame: one block's place in the matrix that a generated kernel works on, and its operands' tiles.
//
// Every operand is seen as (rows, cols). Block (x, y, z) has the tile in column x and in row
// y + z * count(1). Operand tiles pass as whole, whatever lies past the matrix's edge: stores stop
// at their own view, and reductions take their validity from `bounds`.
#pragma once

#include <tilery/fusion/lookup.hpp>
#include <tilery/tile/block.hpp>
#include <tilery/tile/cuda/intrinsics.hpp>
#include <tilery/tile/cuda/storage.hpp>

namespace tilery::detail::kernels {

/// The axes along which an operand's value changes; it is broadcast along the others.
inline constexpr int along_rows = 1;
inline constexpr int along_cols = 2;
inline constexpr int along_both = 3;
/// Its view is (cols, rows), because it is contiguous along the rows.
inline constexpr int transposed = 7;

template <int Varies, class V>
struct Viewed {
  static constexpr int varies = Varies;
  V view;
};

/// Stands for the Entry of each element, from which a lookup starts.
template <int Varies, class V>
struct Table {
  static constexpr int varies = Varies;
  V view;
};

/// An operand whose columns are equal in aligned runs of `Run`, and so are read once for each.
template <int Varies, int Run, class V>
struct Repeating {
  static constexpr int varies = Varies;
  V view;
};

/// Stands for each element's position along an axis.
template <class Index, int A>
struct Positions {};

/// An operand that may stray outside its array. Only the offsets [begin, end) are read, and any
/// other element is arbitrary. The view's alignment divides both.
template <int Varies, class V>
struct Straying {
  static constexpr int varies = Varies;
  V view;
  int64 begin;
  int64 end;
};

/// Stands for `first` plus each element's offset in a view that has no memory. Within an aligned
/// run of `Run` columns, those offsets are `step` apart. If it `Counts`, they go up by 1 from a
/// multiple of `Run`, and the compiler gets to see their low bits.
template <int Varies, int Run, class T, bool Counts, class V>
struct Coordinates {
  static constexpr int varies = Varies;
  V view;
  int64 first;
  int64 step;
};

/// Stands for whether each element lies inside the matrix.
template <int Varies>
struct Inside {
  static constexpr int varies = Varies;
};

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

template <int Varies, int Run, class V>
TILERY_KERNEL Repeating<Varies, Run, V> repeating(const V& view) {
  return {view};
}

template <int Varies, class V>
TILERY_KERNEL Straying<Varies, V> straying(const V& view, int64 begin, int64 end) {
  return {view, begin, end};
}

template <int Varies, int Run, class T, bool Counts = false, class V>
TILERY_KERNEL Coordinates<Varies, Run, T, Counts, V> coordinates(const V& view, int64 first,
                                                                 int64 step) {
  return {view, first, step};
}

/// position == wanted, in the position's own width. What is done to `wanted` is done once a row.
template <class Index>
TILERY_KERNEL bool is_at(Index position, int64 wanted) {
  const auto narrowed = static_cast<Index>(wanted);
  return position == (narrowed == wanted ? narrowed : Index{-1});
}

/// A held tile, for one more pass. Without this the compiler keeps the widened values and whatever
/// two passes share, in several times the registers of the packed tile. `zero` is 0, at run time.
template <TileLike X>
TILERY_KERNEL X afresh(X tile, [[maybe_unused]] uint32 zero) {
  if constexpr (decltype(tile.values_)::packed) {
    TILERY_UNROLL
    for (uint32& word : tile.values_.words) word ^= zero;
  }
  return tile;
}

/// `Divisor` divides the number of columns.
template <class Context, class S, int Divisor>
class Frame {
 protected:
  using Storage = typename Context::ThreadGroup::template Storage<S, 1>;
  using Index = Coordinate<2>;

  template <int Varies>
  using Part = Shape<(Varies & along_rows) != 0 ? S::extent(0) : 1,
                     (Varies & along_cols) != 0 ? S::extent(1) : 1>;
  template <int Varies>
  using Form = Like<Part<Varies>, typename Storage::template Projected<Part<Varies>>>;

 public:
  using Shape_ = S;
  static constexpr bool shifted = false;
  static constexpr int divisor = Divisor;

  TILERY_KERNEL Frame(const Block<Context>& block, int64 rows, int64 cols)
      : block_(block),
        lengths_{{rows, cols}},
        own_{{block.id(1) + block.id(2) * block.count(1), block.id(0)}} {}

  /// For a launch whose first `blocks` along x do other work.
  TILERY_KERNEL void skip(int64 blocks) { own_[1] -= blocks; }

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
             (Varies & along_cols) != 0 ? at[1] * S::extent(1) : 0}};
  }

  template <int Varies, class V>
  TILERY_KERNEL auto fetch(const Viewed<Varies, V>& x, const Index& at) const {
    WholeLike<typename V::value_type, Form<Varies>> tile;
    if constexpr (Varies == transposed) {
      const auto across = block_.load(x.view, shape<S::extent(1), S::extent(0)>, at[1], at[0]);
      tile.values_ = moved_to<Storage>(transpose(across)).values_;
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
    using T = typename V::value_type;
    constexpr int width = gcd(V::alignment_, V::divisor_) * sizeof(T) < 16 ? 1 : 16 / sizeof(T);
    const Index first = origin<Varies>(at);
    return generate<Form<Varies>>([&](const Point<2>& point) {
      const int lane = point[1] & (width - 1);
      const Index where{{first[0] + point[0], first[1] + (point[1] - lane)}};
      return Entry<T, width>{address_or_start(x.view, where), lane};
    });
  }

  template <int Varies, int Run, class V>
  TILERY_KERNEL auto fetch(const Repeating<Varies, Run, V>& x, const Index& at) const {
    using X = WholeLike<typename V::value_type, Form<Varies>>;
    constexpr int together = gcd(Run, X::Storage_::spread.run(1));
    return by_runs<X, Varies, together>(at, [&](auto& values, int v, const Index& where) {
      const auto value = *address_or_start(x.view, where);
      TILERY_UNROLL
      for (int i = 0; i < together; ++i) values.set(v + i, value);
    });
  }

  template <int Varies, class V>
  TILERY_KERNEL auto fetch(const Straying<Varies, V>& x, const Index& at) const {
    using T = typename V::value_type;
    using X = WholeLike<T, Form<Varies>>;
    constexpr int together = access_width<T>(gcd(V::alignment_, X::Storage_::spread.run(1)));
    return by_runs<X, Varies, together>(at, [&](auto& values, int v, const Index& where) {
      const int64 offset = x.view.addressing_.locate(where).offset;
      const bool inside =
          static_cast<uint64>(offset - x.begin) < static_cast<uint64>(x.end - x.begin);
      read_vector<together>(values, v, x.view.data_ + (inside ? offset : x.begin));
    });
  }

  template <int Varies, int Run, class T, bool Counts, class V>
  TILERY_KERNEL auto fetch(const Coordinates<Varies, Run, T, Counts, V>& x, const Index& at) const {
    using X = WholeLike<T, Form<Varies>>;
    using Word = Bits<sizeof(T)>;
    constexpr int together = gcd(Run, X::Storage_::spread.run(1));
    return by_runs<X, Varies, together>(at, [&](auto& values, int v, const Index& where) {
      const auto first = static_cast<Word>(x.first + x.view.addressing_.locate(where).offset);
      TILERY_UNROLL
      for (int i = 0; i < together; ++i) {
        values.set(v + i, static_cast<T>(Counts ? (first & ~Word{together - 1}) | i
                                                : first + i * static_cast<Word>(x.step)));
      }
    });
  }

  template <int Varies>
  TILERY_KERNEL auto fetch(Inside<Varies> /*inside*/, const Index& at) const {
    const Index first = origin<Varies>(at);
    return generate<Form<Varies>>([&](const Point<2>& point) {
      return first[0] + point[0] < lengths_[0] && first[1] + point[1] < lengths_[1];
    });
  }

  /// A tile in which fill(values, v, coordinate) has set each `Run` of this thread's values.
  template <class X, int Varies, int Run, class Fill>
  TILERY_KERNEL X by_runs(const Index& at, const Fill& fill) const {
    const ThreadCoordOf<X> coord;
    const Index first = origin<Varies>(at);
    X tile;
    TILERY_UNROLL
    for (int v = 0; v < X::Storage_::values; v += Run) {
      fill(tile.values_, v, Index{{first[0] + coord.point(v)[0], first[1] + coord.point(v)[1]}});
    }
    return tile;
  }

  template <class T, int A>
  TILERY_KERNEL auto fetch(Positions<T, A> /*positions*/, const Index& at) const {
    return count_from<T, A, Form<1 << A>>(origin<along_both>(at)[A]);
  }

  /// Positions along axis A. Were each of a thread's seen to follow a loop's counter, the compiler
  /// would spend a quarter of a second on them.
  template <class T, int A, class F>
  TILERY_KERNEL static auto count_from(int64 first) {
    using X = WholeLike<T, F>;
    const ThreadCoordOf<X> coord;
    auto own = static_cast<Bits<sizeof(T)>>(first + coord.origin[A]);
    if constexpr (sizeof(T) == 4) gpu::forget(own);
    X tile;
    TILERY_UNROLL
    for (int v = 0; v < X::Storage_::values; ++v)
      tile.values_.set(v, static_cast<T>(own) + coord.step(v)[A]);
    return tile;
  }

  template <TileLike X, class At>
  TILERY_KERNEL const X& fetch(const X& tile, const At& /*at*/) const {
    return tile;
  }

  /// An operand that does not vary along an axis is written by the first block along it.
  template <int Varies, class V, class X>
  TILERY_KERNEL void put(const Viewed<Varies, V>& y, const X& tile, const Index& at) const {
    if constexpr (Varies == transposed) {
      block_.store(y.view, transpose(tile), at[1], at[0]);
    } else {
      block_.store(y.view, tile, at[0], at[1]);
    }
  }

  /// A tile of the full shape that holds nothing but validity: the matrix's along axis A, if any.
  template <int A>
  TILERY_KERNEL auto bounds(const Index& at) const {
    return bounds<A>(at, lengths_[greatest(A, 0)]);
  }

  template <int A>
  TILERY_KERNEL static auto bounds(const Index& at, [[maybe_unused]] int64 length) {
    Tile<bool, S, Storage, Grain<A == 0 ? 1 : 0, A == 1 ? Divisor : 0>> tile;
    tile.values_ = {};
    if constexpr (A >= 0)
      tile.valid_[A] = {0, static_cast<int>(greatest<int64>(
                               least<int64>(length - at[A] * S::extent(A), S::extent(A)), 0))};
    return tile;
  }

  /// Something can be read here wherever the coordinate lies.
  template <class V>
  TILERY_KERNEL static auto* address_or_start(const V& view, const Index& where) {
    return view.data_ + (contains(view, where) ? view.addressing_.locate(where).offset : 0);
  }

  Block<Context> block_;
  Index lengths_;
  Index own_;
};

}  // namespace tilery::detail::kernels
