// View: a pointer, and a layout or a transform chain that turns coordinates into offsets from it.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/layout.hpp>
#include <tilery/tile/shape.hpp>

namespace tilery {
namespace detail {

inline constexpr int widest_access = 128;  // bytes: a row of a pipelined tile's panel

template <class Map>
concept Chained = requires(const Map& map) { map.vector_width(1); };

template <class T>
inline constexpr int64 static_value = -1;
template <int64 N>
inline constexpr int64 static_value<Int<N>> = N;

template <class... Ts>
TILERY_KERNEL constexpr Coordinate<sizeof...(Ts)> coordinate_of(const Tuple<Ts...>& tuple) {
  static_assert((Integer<Ts> && ...),
                "a view's layout has one integer for each axis: use a transform chain to merge");
  return unpack(tuple, [](auto... values) {
    return Coordinate<sizeof...(Ts)>{{static_cast<int64>(values)...}};
  });
}

/// The last axis whose stride is the static 1, or -1.
template <class... Strides>
TILERY_KERNEL constexpr int unit_stride_axis(Type<Tuple<Strides...>> /*strides*/) {
  int found = -1;
  int axis = 0;
  ((found = static_value<Strides> == 1 ? axis : found, ++axis), ...);
  return found;
}

/// Where a coordinate lies. An element of a pad's border is not `present` in memory.
struct Address {
  int64 offset;
  bool present;
};

/// The one interface that loads and stores need of a view's map. This form serves a layout.
template <class Map>
struct Addressing {
  using Strides = Plain<decltype(declare<Map>().stride())>;
  static_assert(is_tuple<Strides>, "a view's layout needs a tuple as its shape, even at rank 1");
  static constexpr int rank = sizeof(coordinate_of(declare<Strides>())) / sizeof(int64);
  static constexpr bool strided = true;
  static constexpr bool affine = true;
  static constexpr bool unit_stride = unit_stride_axis(Type<Strides>{}) >= 0;
  static constexpr int fastest = unit_stride ? unit_stride_axis(Type<Strides>{}) : rank - 1;

  Map map;

  TILERY_KERNEL constexpr Coordinate<rank> extents() const { return coordinate_of(map.shape()); }
  TILERY_KERNEL constexpr Coordinate<rank> strides() const { return coordinate_of(map.stride()); }

  TILERY_KERNEL constexpr Address locate(const Coordinate<rank>& coordinate) const {
    const Coordinate<rank> steps = strides();
    uint64 offset = 0;  // Unsigned, since a GPU also locates windows that lie far outside.
    TILERY_UNROLL
    for (int a = 0; a < rank; ++a) offset += static_cast<uint64>(coordinate[a]) * steps[a];
    return {static_cast<int64>(offset), true};
  }

  /// Whether groups of `width` along the fastest axis are consecutive and start at its multiples.
  TILERY_KERNEL constexpr bool has_vectors(int width) const {
    bool holds = true;
    for (int a = 0; a < rank; ++a) {
      const int64 stride = strides()[a];
      holds = holds && (extents()[a] <= 1 || (a == fastest ? stride == 1 : stride % width == 0));
    }
    return holds || width == 1;
  }
};

/// This form serves a chain, whose vectors also never straddle an edge.
template <Chained Map>
struct Addressing<Map> {
  static constexpr int rank = Map::rank;
  static constexpr bool strided = false;
  static constexpr bool affine = requires { requires Map::affine_; };
  static constexpr bool unit_stride = false;
  static constexpr int fastest = rank - 1;

  Map map;
  int widest = map.vector_width(widest_access);

  TILERY_KERNEL constexpr Coordinate<rank> extents() const { return coordinate_of(map.lengths()); }

  TILERY_KERNEL constexpr Address locate(const Coordinate<rank>& coordinate) const {
    return locate(coordinate, Indices<rank>{});
  }
  template <int... As>
  TILERY_KERNEL constexpr Address locate(const Coordinate<rank>& coordinate,
                                         Sequence<As...> /*axes*/) const {
    const auto found = map.locate(tilery::make_tuple(coordinate[As]...));
    return {found.offset, found.valid};
  }

  TILERY_KERNEL constexpr bool has_vectors(int width) const { return widest >= width; }
};

template <class T>
TILERY_KERNEL bool is_aligned(const T* pointer, int elements) {
  return reinterpret_cast<uint64>(pointer) % (sizeof(T) * elements) == 0;
}

}  // namespace detail

/// `Alignment` and `Divisor` are what `aligned` and `divisible` have promised.
template <class T, class Map, int Alignment = 1, int Divisor = 1>
struct View {
  using value_type = detail::Plain<T>;
  static constexpr int rank = detail::Addressing<Map>::rank;

  TILERY_KERNEL constexpr T* data() const { return data_; }
  TILERY_KERNEL constexpr int64 extent(int axis) const {
    detail::require(0 <= axis && axis < rank, "extent(axis): the view has no such axis");
    return addressing_.extents()[axis];
  }

  // Members that end in an underscore are the library's own.
  using Addressing_ = detail::Addressing<Map>;
  static constexpr int alignment_ = Alignment;
  static constexpr int divisor_ = Divisor;
  T* data_;
  Addressing_ addressing_;
};

namespace detail {

template <class T>
inline constexpr bool is_view = false;
template <class T, class Map, int Alignment, int Divisor>
inline constexpr bool is_view<View<T, Map, Alignment, Divisor>> = true;

template <class V>
TILERY_KERNEL constexpr bool contains(const V& view, const Coordinate<V::rank>& coordinate) {
  const auto extents = view.addressing_.extents();
  bool inside = true;
  TILERY_UNROLL
  for (int a = 0; a < V::rank; ++a) {
    inside = inside && static_cast<uint64>(coordinate[a]) < static_cast<uint64>(extents[a]);
  }
  return inside;
}

template <int Axis, int Rank>
TILERY_KERNEL constexpr auto row_major_stride(const Coordinate<Rank>& extents) {
  if constexpr (Axis == Rank - 1) {
    return Int<1>{};
  } else {
    return extents[Axis + 1] * row_major_stride<Axis + 1>(extents);
  }
}

template <int... As, class... Extents>
TILERY_KERNEL constexpr auto row_major(Sequence<As...> /*axes*/, Extents... extents) {
  [[maybe_unused]] const Coordinate<sizeof...(As)> all{{static_cast<int64>(extents)...}};
  return make_layout(tilery::make_tuple(static_cast<int64>(extents)...),
                     tilery::make_tuple(row_major_stride<As>(all)...));
}

}  // namespace detail

/// A view through a layout with one mode for each axis, or through a transform chain.
template <class T, class Map>
  requires(detail::Chained<Map> || requires(Map map) { map.stride(); })
TILERY_KERNEL constexpr View<T, Map> view(T* data, const Map& map) {
  const View<T, Map> result{data, {map}};
  for (const int64 extent : result.addressing_.extents().items) {
    detail::require(extent >= 0, "view: an extent is negative");
  }
  return result;
}

/// A view of a contiguous row-major array.
template <class T, detail::Integer... Extents>
  requires(sizeof...(Extents) > 0)
TILERY_KERNEL constexpr auto view(T* data, Extents... extents) {
  return view(data, detail::row_major(detail::Indices<sizeof...(Extents)>{}, extents...));
}

/// Checks that the pointer and every stride but the unit one are multiples of N elements, and
/// records it in the type, so that kernels need not test for it.
template <int N, class T, class Map, int Alignment, int Divisor>
TILERY_KERNEL View<T, Map, N, Divisor> aligned(const View<T, Map, Alignment, Divisor>& view) {
  static_assert(detail::is_power_of_two(N), "aligned<N>: N must be a power of two");
  detail::require(detail::is_aligned(view.data_, N) && view.addressing_.has_vectors(N),
                  "aligned<N>: the pointer or a stride is not a multiple of N elements");
  return {view.data_, view.addressing_};
}

/// Checks that N divides the extent of the contiguous axis, and records it in the type, so that
/// kernels test validity once a vector.
template <int N, class T, class Map, int Alignment, int Divisor>
TILERY_KERNEL View<T, Map, Alignment, N> divisible(const View<T, Map, Alignment, Divisor>& view) {
  static_assert(N > 0, "divisible<N>: N must be positive");
  detail::require(view.extent(detail::Addressing<Map>::fastest) % N == 0,
                  "divisible<N>: N does not divide the extent of the contiguous axis");
  return {view.data_, view.addressing_};
}

}  // namespace tilery
