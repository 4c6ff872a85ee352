// Views whose rows are found through a table of indices: `indexed` and `paged`. Unlike a gather, a
// load from one moves whole vectors, and a pipeline can run it ahead.
#pragma once

#include <tilery/tile/partition.hpp>

namespace tilery {
namespace detail {

/// The table gives the first coordinate in the data. It is read at the leading coordinates of the
/// lookup, and if that is `Paged`, also at the number of the page that holds the position.
template <class Data, class Table, bool Paged>
struct Lookup {
  Data data;
  Table table;
  int64 positions;
};

template <class Data, class Table, bool Paged>
struct Addressing<Lookup<Data, Table, Paged>> {
  static constexpr int leading = Table::rank - (Paged ? 1 : 0);
  static constexpr int rank = leading + Data::rank - 1;
  static constexpr bool strided = false;
  static constexpr bool affine = true;
  static constexpr bool unit_stride = false;
  static constexpr int fastest = rank - 1;

  Lookup<Data, Table, Paged> map;
  int widest = vector_width(map.data);

  TILERY_KERNEL Coordinate<rank> extents() const {
    Coordinate<rank> lengths{};
    TILERY_UNROLL
    for (int a = 0; a < rank; ++a) {
      lengths[a] =
          a < leading ? map.table.addressing_.extents()[a] : map.data.extents()[a - leading + 1];
    }
    if constexpr (Paged) lengths[rank - 2] = map.positions;
    return lengths;
  }

  /// A row whose index lies outside the data is not present, as in a pad's border.
  TILERY_KERNEL Address locate(const Coordinate<rank>& coordinate) const {
    Coordinate<Table::rank> entry{};
    Coordinate<Data::rank> place{};
    TILERY_UNROLL
    for (int a = 0; a < rank; ++a)
      (a < leading ? entry[a] : place[a - leading + 1]) = coordinate[a];
    if constexpr (Paged) {
      const auto position = static_cast<uint32>(coordinate[rank - 2]);
      const uint32 slots = greatest(static_cast<uint32>(map.data.extents()[Data::rank - 2]), 1U);
      entry[leading] = position / slots;
      place[Data::rank - 2] = position % slots;
    }
    place[0] = -1;
    if (contains(map.table, entry)) {
      place[0] = static_cast<int64>(map.table.data_[map.table.addressing_.locate(entry).offset]);
    }
    const bool present = static_cast<uint64>(place[0]) < static_cast<uint64>(map.data.extents()[0]);
    return {present ? map.data.locate(place).offset : 0, present};
  }

  TILERY_KERNEL bool has_vectors(int width) const { return widest >= width; }

  TILERY_KERNEL static int vector_width(const Data& data) {
    constexpr int last = Data::rank - 1;
    int64 bits = data.strides()[last] == 1 ? data.extents()[last] | widest_access : 1;
    TILERY_UNROLL
    for (int a = 0; a < last; ++a) bits |= data.extents()[a] > 1 ? data.strides()[a] : 0;
    return static_cast<int>(bits & -bits);
  }
};

template <bool Paged, class T, class Map, int Alignment, int Divisor, class Table>
TILERY_KERNEL auto look_up(const View<T, Map, Alignment, Divisor>& view, const Table& table,
                           int64 positions) {
  using Data = Addressing<Map>;
  static_assert(Data::strided && Table::Addressing_::strided,
                "indexed and paged need views through layouts");
  static_assert(is_integer<typename Table::value_type>, "indices must be integers");
  static_assert(Data::rank >= (Paged ? 3 : 2),
                "indexed needs a view of (index, ..., row), and paged of (page, ..., slot, row)");
  constexpr bool keeps = Data::fastest == Data::rank - 1;
  return View<T, Lookup<Data, Table, Paged>, keeps ? Alignment : 1, keeps ? Divisor : 1>{
      view.data_, {{view.addressing_, table, positions}}};
}

/// A partition keeps its tiles' shape, and its pipeline if it has one.
template <bool Paged, Partitioned P, class Table>
TILERY_KERNEL auto look_up(const P& tiles, const Table& table, int64 positions) {
  const auto view = look_up<Paged>(tiles.view_, table, positions);
  if constexpr (!requires { P::pipelined_; }) {
    return partition(view, tiles.shape());
  } else if constexpr (requires { requires P::gathers_; }) {
    return tiles.through_(view);
  } else {
    static_assert(never<P>,
                  "to look rows up in a pipeline, pass the partition as ty::pipelined_gather");
    return tiles;
  }
}

}  // namespace detail

/// As NumPy's source[indices]: the axes of `indices` take the place of the source's first.
template <class Source, class Table>
  requires(detail::is_view<Table>)
TILERY_KERNEL auto indexed(const Source& source, const Table& indices) {
  return detail::look_up<false>(source, indices, 0);
}

/// A cache of (page, ..., slot, row) and a table of (batch..., pages) as one view of (batch...,
/// ..., position, row). It has `length` positions, or as many as the table's pages hold.
template <class Cache, class Table>
  requires(detail::is_view<Table>)
TILERY_KERNEL auto paged(const Cache& cache, const Table& table, int64 length = ~uint64{0} >> 1) {
  const int64 room = table.extent(Table::rank - 1) * cache.extent(Cache::rank - 2);
  detail::require(room >> 31 == 0, "paged: a sequence has room for 2^31 positions or more");
  return detail::look_up<true>(cache, table,
                               detail::greatest<int64>(detail::least(length, room), 0));
}

}  // namespace tilery
