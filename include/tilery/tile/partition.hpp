// Partition: a view cut into tiles of one shape.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/tile/grid.hpp>
#include <tilery/tile/shape.hpp>
#include <tilery/tile/view.hpp>

namespace tilery {

/// The tile's axes are the view's last ones; along any before them, a tile has extent 1.
template <class V, class S>
struct Partition {
  using value_type = typename V::value_type;
  static constexpr int rank = V::rank;

  TILERY_KERNEL constexpr const V& view() const { return view_; }
  TILERY_KERNEL static constexpr S shape() { return {}; }
  TILERY_KERNEL constexpr int64 extent(int axis) const { return view_.extent(axis); }

  /// The number of tiles along an axis of the view, a ragged last one included.
  TILERY_KERNEL constexpr int64 count(int axis) const {
    const int own = axis - (rank - S::rank);
    return detail::divide_up<int64>(extent(axis), own < 0 ? 1 : S::extent(own));
  }

  V view_;
};

template <class V, int... Extents>
  requires detail::is_view<V>
TILERY_KERNEL constexpr Partition<V, Shape<Extents...>> partition(const V& view,
                                                                  Shape<Extents...> /*shape*/) {
  static_assert(sizeof...(Extents) <= V::rank, "a tile cannot have more axes than its view");
  return {view};
}

namespace detail {
enum class Fetch : uint8 { plain, multicast, gather };
}  // namespace detail

/// A partition that a GPU streams through shared memory, ahead of the kernel's loads of it. With 0
/// `Stages` it has as many as the launch gives.
template <class V, class S, detail::Fetch How = detail::Fetch::plain, int Stages = 0>
struct Pipelined : Partition<V, S> {
  using Tiles_ = Partition<V, S>;
  static constexpr bool pipelined_ = true;
  static constexpr int stages_ = Stages;
};

namespace detail {
template <Fetch How, int Stages, class T, class Map, int Alignment, int Divisor, class S>
TILERY_KERNEL constexpr auto in_pipeline(
    const Partition<View<T, Map, Alignment, Divisor>, S>& tiles) {
  constexpr int row_bytes = sizeof(T) * S::extent(S::rank - 1);
  static_assert(
      S::rank == 2 && (S::extent(0) % 8 == 0 || 8 % S::extent(0) == 0) && S::extent(0) <= 256 &&
          (row_bytes == 32 || row_bytes == 64 || row_bytes % 128 == 0),
      "a pipelined tile has 1, 2, 4 or 8 to 256 rows in multiples of 8, each of 32 bytes, 64 bytes "
      "or a multiple of 128 bytes");
  static_assert(!is_same<const T, const bool>, "a pipelined tile cannot hold bool");
  return Pipelined<View<const T, Map, Alignment, Divisor>, S, How, Stages>{
      {{tiles.view_.data_, tiles.view_.addressing_}}};
}
}  // namespace detail

/// For an argument of `launch`. The kernel may only read it, and its loops and branches may not
/// depend on the values of tiles, since other threads run them ahead of time.
template <class V, class S, int Stages = 0>
TILERY_KERNEL constexpr auto pipelined(const Partition<V, S>& tiles,
                                       detail::LaunchOption<0, 0, Stages> /*stages*/ = {}) {
  return detail::in_pipeline<detail::Fetch::plain, Stages>(tiles);
}

/// As `pipelined`, for a partition that the kernel passes to `indexed` or `paged`. Threads copy its
/// tiles, since TMA cannot look rows up.
template <class V, class S, int Stages = 0>
TILERY_KERNEL constexpr auto pipelined_gather(const Partition<V, S>& tiles,
                                              detail::LaunchOption<0, 0, Stages> /*stages*/ = {}) {
  return detail::in_pipeline<detail::Fetch::gather, Stages>(tiles);
}

/// A partition that a GPU may write in the background, after the kernel's stores to it.
template <class V, class S>
struct PipelinedOutput : Partition<V, S> {
  static constexpr bool output_ = true;
};

/// For an argument of `launch`. The kernel may store to each of its elements once, or else add to
/// it, and reads none.
template <class V, class S>
TILERY_KERNEL constexpr PipelinedOutput<V, S> pipelined_output(const Partition<V, S>& tiles) {
  static_assert(S::rank == 2, "a pipelined tile has two axes");
  return {tiles};
}

/// As `pipelined`, with the promise that blocks 2i and 2i + 1 along x load the same tiles of it in
/// the same order. A GPU may then fetch each tile once for both.
template <class V, class S, int Stages = 0>
TILERY_KERNEL constexpr auto multicast(const Partition<V, S>& tiles,
                                       detail::LaunchOption<0, 0, Stages> /*stages*/ = {}) {
  static_assert(S::extent(0) % 16 == 0, "a multicast tile has a multiple of 16 rows");
  return detail::in_pipeline<detail::Fetch::multicast, Stages>(tiles);
}

namespace detail {

template <class Arg>
inline constexpr bool is_multicast = false;
template <class V, class S, int Stages>
inline constexpr bool is_multicast<Pipelined<V, S, Fetch::multicast, Stages>> = true;

template <class P>
concept Partitioned = requires(const P& p) { p.view_; };

}  // namespace detail
}  // namespace tilery
