// Staged: a tile that a pipeline has put in shared memory. `mma` reads it there; any other
// operation first brings it into registers. Its slot is released when it and its copies are gone.
#pragma once

#include <tilery/layout/swizzle.hpp>
#include <tilery/tile/cuda/ring.hpp>
#include <tilery/tile/cuda/storage.hpp>

namespace tilery {
namespace detail {

/// The panels of a stored tile of shape S.
template <class T, class S>
struct Stage {
  static constexpr int rows = S::extent(0);
  static constexpr int columns = S::extent(1);
  TILERY_KERNEL static constexpr Panels panels() { return {rows, columns * sizeof(T)}; }

  /// The hardware's 128-, 64- and 32-byte swizzles mix 3, 2 and 1 bits into the 16-byte chunk.
  TILERY_KERNEL static T* at(uint8* slot, int row, int column) {
    constexpr Swizzle<panels().width() / 64 + 1, 4, 3> swizzle{};
    return reinterpret_cast<T*>(slot + swizzle(panels().unswizzled(row, column * sizeof(T))));
  }
};

/// What lies outside the valid part is zero.
template <class T, class Stored, class ThreadGroup, bool Transposed = false>
class Staged {
  static constexpr int row_axis = Transposed ? 1 : 0;
  static constexpr int column_axis = 1 - row_axis;

 public:
  using value_type = T;
  using Stage_ = Stage<T, Stored>;
  using Shape_ = Shape<Stored::extent(row_axis), Stored::extent(column_axis)>;
  using Storage_ = typename ThreadGroup::template Storage<Shape_, column_axis>;
  using Grain_ = Grain<1, 1>;
  static constexpr int rank = 2;
  static constexpr bool transposed_ = Transposed;
  TILERY_KERNEL static constexpr Shape_ shape() { return {}; }
  TILERY_KERNEL static constexpr int extent(int axis) { return Shape_::extent(axis); }

  uint8* data_;
  Box<2> valid_;
  Ring* ring_;
  int slot_;
  Hold hold_;  ///< None once another variable has taken over its hold on the slot.

  TILERY_KERNEL Staged(uint8* data, Box<2> valid, Ring* ring, int slot, Hold hold = Hold::first)
      : data_(data), valid_(valid), ring_(ring), slot_(slot), hold_(hold) {}
  TILERY_KERNEL Staged(const Staged& other)
      : Staged(other.data_, other.valid_, other.ring_, other.slot_,
               other.hold_ == Hold::none ? Hold::none : Hold::copy) {
    if (hold_ != Hold::none) ring_->retain(slot_);
  }
  TILERY_KERNEL Staged(Staged&& other) noexcept
      : Staged(other.data_, other.valid_, other.ring_, other.slot_, other.hold_) {
    other.hold_ = Hold::none;
  }
  Staged& operator=(const Staged&) = delete;  // Copy it with ty::cast to get a variable.
  TILERY_KERNEL ~Staged() {
    if (hold_ != Hold::none) ring_->release(slot_, hold_);
  }

  template <class Storage = Storage_>
  [[nodiscard]] TILERY_KERNEL Tile<T, Shape_, Storage, Grain_> resident_() const {
    constexpr int width = access_width<T>(Storage::spread.run(column_axis));
    Tile<T, Shape_, Storage, Grain_> tile;
    tile.values_ = {};
    tile.valid_ = valid_;
    ring_->read_by_threads = true;
    const ThreadCoord<Storage, Shape_> coord;
    TILERY_UNROLL
    for (int v = 0; v < Storage::values; v += width) {
      const Point<2> point = coord.point(v);
      if (!coord.exists(v)) continue;
      const T* from = Stage_::at(data_, point[row_axis], point[column_axis]);
      read_vector<width>(tile.values_, v, from);
    }
    return tile;
  }
};

template <class X>
inline constexpr bool is_staged = false;
template <class T, class S, class ThreadGroup, bool Transposed>
inline constexpr bool is_staged<Staged<T, S, ThreadGroup, Transposed>> = true;

}  // namespace detail

/// Costs nothing: the tensor cores read either way round.
template <class T, class S, class ThreadGroup, bool Transposed>
TILERY_KERNEL auto transpose(detail::Staged<T, S, ThreadGroup, Transposed> tile) {
  const detail::Hold hold = tile.hold_;
  tile.hold_ = detail::Hold::none;
  return detail::Staged<T, S, ThreadGroup, !Transposed>(
      tile.data_, {{tile.valid_[1], tile.valid_[0]}}, tile.ring_, tile.slot_, hold);
}

}  // namespace tilery
