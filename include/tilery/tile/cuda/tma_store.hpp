// TmaStore: a pipelined output as a kernel's body sees it. Each warp lays boxes of an accumulator
// out in its part of the epilogue staging buffer, and TMA writes them, or adds them to memory,
// while the warp goes on.
#pragma once

#include <tilery/tile/cuda/epilogue_staging.hpp>
#include <tilery/tile/cuda/tensor_map.hpp>
#include <tilery/tile/cuda/tma_ptx.hpp>
#include <tilery/tile/partition.hpp>

namespace tilery::detail {

/// If it `Covers`, every tile is valid wherever the view is. If it is `Certain`, the map could be
/// made.
template <class V, class S, bool Covers, bool Certain = Covers>
struct TmaStore : Partition<V, S> {
  using T = typename V::value_type;
  using Place = Window<V, S, true>;
  static constexpr bool output_ = true;

  const TensorMap* map_;

  template <class X, bool Adds = false>
  TILERY_KERNEL static constexpr bool takes_() {
    if constexpr (gpu::has_tma && (Adds ? is_same<T, float> : sizeof(T) == 2) && V::rank <= 5 &&
                  suits_epilogue_staging<X, Place>()) {
      return EpilogueStaging<X, Place>::columns * sizeof(T) % output_box.row_bytes == 0;
    }
    return false;
  }

  /// Returns false if threads must store or add the tile.
  template <bool Adds = false, class X>
  TILERY_KERNEL bool send_([[maybe_unused]] const X& tile,
                           [[maybe_unused]] const Coordinate<V::rank>& index) const {
    if constexpr (takes_<X, Adds>()) {
      const Place window(this->view_, index);
      const auto covers = [&](int a) {
        return intersect(tile.valid_[a], window.valid[a]) == window.valid[a];
      };
      if (!Certain && !map_->usable) return false;
      if (!Covers && !X::Grain_::whole && !(covers(0) && covers(1))) return false;
      if (!window.empty()) send_boxes_(tile, window);
      return true;
    } else {
      return false;
    }
  }

  /// It stores elements of 16 bits, and adds floats.
  template <class X>
  TILERY_KERNEL void send_boxes_(const X& tile, const Place& window) const {
    using Out = EpilogueStaging<X, Place>;
    constexpr int width = output_box.row_bytes / sizeof(T);
    constexpr int across = Out::columns / width;
    constexpr int buffers = Out::own_bytes / output_box.bytes();
    // Read through a shuffle, so that the compiler knows it to be the same across the warp.
    const uint32 place = gpu::read_lane(gpu::thread_index() / warp_size, 0);
    const uint32 warp =
        ThreadGroupOf<X>::teams > 1 ? place % (ThreadGroupOf<X>::threads / warp_size) : place;
    if (warp >= Out::warps.rows * Out::warps.columns) return;
    const uint32 lane = ThreadGroupOf<X>::index(Unit::lane);
    TILERY_UNROLL
    for (int box = 0; box < Out::bands * across; ++box) {
      if (box == 0) gpu::await_store_sources();
      if (box >= buffers) gpu::await_store_sources<buffers - 1>();
      gpu::warp_barrier();
      const uint32 buffer = gpu::shared_address(gpu::staging_buffer()) + place * Out::own_bytes +
                            box % buffers * output_box.bytes();
      // TMA swizzles by address, so a buffer may start at any multiple of 128 bytes.
      const uint32 row = buffer + lane % 16 * output_box.row_bytes;
      if constexpr (sizeof(T) == 2) {
        TILERY_UNROLL
        for (int j = 0; j < width / 16; ++j) {
          gpu::store_blocks(row + ((2 * j + lane / 16) ^ (row / 128 % 8)) * 16,
                            tile.values_.words + box * width / 4 + j * 4);
        }
      } else {
        lay_out_floats_(tile, box * width / 2, buffer, lane);
      }
      gpu::fence_async();
      gpu::warp_barrier();
      Array<int, 5> at = tma_coordinates(window.origin);
      at[0] += warp / Out::warps.rows * Out::columns + box % across * width;
      at[1] += (box / across * Out::warps.rows + warp % Out::warps.rows) * 16;
      if (gpu::elect_lane()) gpu::tma_store<V::rank, sizeof(T) == 4>(map_, at, buffer);
    }
  }

  /// Writes the lane's 16 values from `first` on, which are pairs in two rows of the box.
  template <class X>
  TILERY_KERNEL static void lay_out_floats_(const X& tile, int first, uint32 buffer, uint32 lane) {
    uint8* const origin = gpu::staging_buffer();
    TILERY_UNROLL
    for (int v = 0; v < 16; v += 2) {
      const uint32 row = buffer + (lane / 4 + v % 4 * 4) * output_box.row_bytes;
      const uint32 address = row + ((v / 4 * 32 + lane % 4 * 8) ^ (row / 128 % 8 * 16));
      write_vector<2, Space::shared>(
          tile.values_, first + v,
          reinterpret_cast<T*>(origin + (address - gpu::shared_address(origin))));
    }
  }
};

}  // namespace tilery::detail
