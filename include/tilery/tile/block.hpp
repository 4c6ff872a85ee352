// Block: a kernel's first argument. It knows its place in the grid and moves tiles to and from
// memory. Its memory operations take effect in program order, on both back ends.
#pragma once

#include <tilery/tile/indexed.hpp>
#include <tilery/tile/tile_walk.hpp>
#include <tilery/tile/transfer.hpp>

namespace tilery {
namespace detail {

template <class Context, class... Args>
TILERY_KERNEL void print_once(const Context& context, const Args&... args);

}  // namespace detail

template <class Context>
class Block {
  using ThreadGroup = typename Context::ThreadGroup;

 public:
  TILERY_KERNEL explicit Block(const Context& context) : context_(context) {}

  /// This block's index, and the number of blocks, along dimension 0, 1 or 2 of the grid.
  TILERY_KERNEL int64 id(int dimension) const { return context_.id(checked(dimension)); }
  TILERY_KERNEL int64 count(int dimension) const { return context_.count(checked(dimension)); }

  /// The tile at a tile index: one integer for each axis of the view, then optionally `outside`.
  template <class V, class Form, class... Args>
    requires(!detail::Partitioned<V>)
  TILERY_KERNEL auto load(const V& view, Form /*shape*/, const Args&... index) const {
    if constexpr (detail::is_shape<Form> || requires { typename Form::Storage_; }) {
      return detail::load_tile<true, Form>(context_, view, index...);
    } else {
      static_assert(detail::never<V>,
                    "load takes the view, then a ty::shape<...>, then the indices");
      return full(shape<1>, 0.0F);
    }
  }
  template <detail::Partitioned P, class... Args>
  TILERY_KERNEL auto load(const P& tiles, const Args&... index) const {
    return load_from<true>(tiles, index...);
  }

  /// With `like(tile)` before the index, the result lies where that tile does.
  template <detail::Partitioned P, class S, class Storage, class... Args>
  TILERY_KERNEL auto load(const P& tiles, detail::Like<S, Storage> form,
                          const Args&... index) const {
    static_assert(detail::is_same<S, decltype(tiles.shape())>,
                  "load: ty::like must have the partition's shape");
    if constexpr (!requires { P::pipelined_; }) {
      return load(tiles.view_, form, index...);
    } else {
      const auto tile = tiles.template next_<true>(detail::index_among<P::rank>(index...));
      if constexpr (requires { tile.template resident_<Storage>(); }) {
        return with_outside(tile.template resident_<Storage>(), index...);
      } else {
        return with_outside(detail::moved_to<Storage>(detail::resident(tile)), index...);
      }
    }
  }

  /// The tile whose first element is at a coordinate, which may be negative.
  template <class V, class Form, class... Args>
    requires(!detail::Partitioned<V>)
  TILERY_KERNEL auto load_at(const V& view, Form /*shape*/, const Args&... origin) const {
    return detail::load_tile<false, Form>(context_, view, origin...);
  }
  template <detail::Partitioned P, class... Args>
  TILERY_KERNEL auto load_at(const P& tiles, const Args&... origin) const {
    if constexpr (requires { P::pipelined_; }) {
      const int64 column = detail::index_among<P::rank>(origin...)[P::rank - 1];
      detail::require(column * sizeof(typename P::value_type) % 16 == 0,
                      "load_at: a pipelined tile must start a multiple of 16 bytes along its row");
    }
    return load_from<false>(tiles, origin...);
  }

  /// Converts to the view's type, and writes the elements that are valid and inside the view.
  template <class V, class X, class... Is>
  TILERY_KERNEL void store(const V& target, const X& tile, const Is&... index) const {
    if constexpr (detail::Partitioned<V>) {
      static_assert(detail::is_same<decltype(target.shape()), decltype(tile.shape())>,
                    "a tile stored to a partition must have the partition's shape");
      if constexpr (requires { target.map_; }) {
        const auto& converted = detail::as<typename V::value_type>(tile);
        if (target.send_(converted, detail::index_among<V::rank>(index...))) return;
      }
      if constexpr (requires { V::output_; }) context_.before_output(target, tile, index...);
      store(target.view_, tile, index...);
    } else {
      detail::store_tile<true>(context_, target, tile, index...);
    }
  }
  /// As `store` to a partition, but adds each element atomically. TMA can do that for a pipelined
  /// output, since nothing is returned.
  template <detail::Partitioned P, class X, class... Is>
  TILERY_KERNEL void add(const P& tiles, const X& tile, const Is&... index) const {
    static_assert(detail::is_same<decltype(tiles.shape()), decltype(tile.shape())>,
                  "a tile added to a partition must have the partition's shape");
    [[maybe_unused]] const auto at = detail::index_among<P::rank>(index...);
    if constexpr (requires { tiles.map_; }) {
      if (tiles.template send_<true>(detail::as<typename P::value_type>(tile), at)) return;
    }
    if constexpr (requires { P::output_; }) context_.before_output(tiles, tile, index...);
    atomic_add(tiles.view_, tile, index...);
  }

  template <class V, class X, class... Is>
  TILERY_KERNEL void store_at(const V& view, const X& tile, const Is&... origin) const {
    detail::store_tile<false>(context_, view, tile, origin...);
  }

  /// One element as a scalar. The coordinate must lie inside the view.
  template <class V, class... Is>
  TILERY_KERNEL typename V::value_type read(const V& view, const Is&... coordinate) const {
    using T = typename V::value_type;
    const auto where = detail::index_among<V::rank>(coordinate...);
    detail::require(detail::contains(view, where), "read: the coordinate lies outside the view");
    const detail::Address at = view.addressing_.locate(where);
    context_.before_read();
    if (at.present) context_.fetch(view.data_ + at.offset, where);
    const auto* data = reinterpret_cast<const detail::StoredAs<T>*>(view.data_);
    return at.present ? static_cast<T>(data[at.offset]) : T{};
  }

  /// A whole tile of the elements at index tiles, which broadcast together. An index that is not
  /// valid or lies outside the view gives `outside`, or zero.
  template <class V, class... Args>
  TILERY_KERNEL auto gather(const V& view, const Args&... indices) const {
    return detail::gather(context_, view, indices...);
  }

  /// Skips indices outside the view. Of several values for one element, any one is written.
  template <class V, class X, class... Is>
  TILERY_KERNEL void scatter(const V& view, const X& values, const Is&... indices) const {
    detail::update<detail::Scatter>(context_, view, tilery::make_tuple(&indices...), values);
  }

  // Atomics take index tiles, as scatter does, or a tile index, as store does. They return the old
  // values.
#define TILERY_DETAIL_ATOMIC(name, F)                                                          \
  template <class V, class X, class... Is>                                                     \
  TILERY_KERNEL auto name(const V& view, const X& values, const Is&... indices) const {        \
    return detail::update<detail::Update<detail::F>>(context_, view,                           \
                                                     tilery::make_tuple(&indices...), values); \
  }
  TILERY_DETAIL_ATOMIC(atomic_add, fn::Add)
  TILERY_DETAIL_ATOMIC(atomic_min, fn::Minimum)
  TILERY_DETAIL_ATOMIC(atomic_max, fn::Maximum)
  TILERY_DETAIL_ATOMIC(atomic_exchange, Replace)
#undef TILERY_DETAIL_ATOMIC

  template <class V, class Expected, class Desired, class... Is>
  TILERY_KERNEL auto atomic_compare_and_swap(const V& view, const Expected& expected,
                                             const Desired& desired, const Is&... indices) const {
    return detail::update<detail::CompareAndSwap>(context_, view, tilery::make_tuple(&indices...),
                                                  expected, desired);
  }

  /// Orders this block's earlier memory operations before its later ones, as other blocks see them.
  /// Before an atomic it is a release, and after one an acquire.
  TILERY_KERNEL void fence() const { context_.fence(); }

  /// For a kernel that `starts_early`: returns when the stream's earlier work is done. Pipelined
  /// inputs that are given go on loading meanwhile.
  template <detail::Partitioned... Ps>
  TILERY_KERNEL void wait_for_previous_kernel(const Ps&... early) const {
    context_.wait_for_previous_kernel(early...);
  }

  /// The tiles of a (rows, columns) grid of them that fall to this block, if the launch's blocks
  /// along x share them all.
  TILERY_KERNEL detail::TileWalk tiles(int64 rows, int64 columns, int band = 16) const {
    return {rows, columns, band, id(0), count(0)};
  }

  /// A tile of `value`, with its type.
  template <class Form, detail::ScalarLike T>
  TILERY_KERNEL auto full(Form /*shape*/, T value) const {
    return detail::generate<detail::FormOf<ThreadGroup, Form>>(
        detail::Constant<detail::Element<T>>{value});
  }

  /// Each element's int position along an axis.
  template <class Form, int A = -1>
  TILERY_KERNEL auto iota(Form /*shape*/, Axis<A> /*axis*/ = {}) const {
    using Made = detail::FormOf<ThreadGroup, Form>;
    return detail::generate<Made>(
        detail::Position<detail::checked_axis<A, Made::Shape_::rank>()>{});
  }

  /// Zeros, kept where `mma` wants them.
  template <class T = float, int M, int N>
  TILERY_KERNEL auto accumulator(Shape<M, N> /*shape*/) const {
    using S = Shape<M, N>;
    return full(detail::Like<S, typename ThreadGroup::template MatrixStorage<S>>{}, T{});
  }

  /// Prints text, scalars, tuples and tiles, once for the block.
  template <class... Args>
  TILERY_KERNEL void print(const Args&... args) const {
    detail::print_once(context_, args...);
  }

 private:
  template <bool Tiled, class P, class... Args>
  TILERY_KERNEL auto load_from(const P& tiles, const Args&... index) const {
    static_assert(!requires { P::output_; }, "a kernel cannot load from a pipelined output");
    if constexpr (!requires { tiles.ring_; }) {
      return detail::load_tile<Tiled, decltype(tiles.shape())>(context_, tiles.view_, index...);
    } else if constexpr ((detail::is_outside<Args> || ...)) {
      const auto tile = tiles.template next_<Tiled>(detail::index_among<P::rank>(index...));
      return with_outside(detail::resident(tile), index...);
    } else {
      return tiles.template next_<Tiled>(detail::index_among<P::rank>(index...));
    }
  }

  /// Applies any `outside` to a pipelined tile, which has come with zeros there.
  template <class X, class... Args>
  TILERY_KERNEL static auto with_outside(const X& tile, const Args&... index) {
    if constexpr ((detail::is_outside<Args> || ...)) {
      using T = typename X::value_type;
      const T value = detail::outside_value<T>(index...);
      if (detail::bit_cast<detail::Bits<sizeof(T)>>(value) != 0) return fill(tile, value);
      detail::WholeLike<T, X> whole;
      whole.values_ = tile.values_;
      return whole;
    } else {
      return tile;
    }
  }

  TILERY_KERNEL static int checked(int dimension) {
    detail::require(0 <= dimension && dimension < 3, "a grid has dimensions 0, 1 and 2");
    return dimension;
  }

  Context context_;
};

}  // namespace tilery
