// PipelinedLoad: a pipelined partition as a kernel's body sees it. In a producer, loading from it
// starts a copy into its ring; in a consumer, the same load waits for that copy.
#pragma once

#include <tilery/tile/cuda/idle.hpp>
#include <tilery/tile/cuda/staged.hpp>
#include <tilery/tile/cuda/tensor_map.hpp>
#include <tilery/tile/cuda/thread_copy.hpp>
#include <tilery/tile/cuda/tma_ptx.hpp>
#include <tilery/tile/partition.hpp>

namespace tilery::detail {

// A copier says whether TMA serves a view, and how it is started on a window.

struct ByThreads {
  static constexpr bool multicast = false;
  const TensorMap* map = nullptr;

  TILERY_KERNEL static constexpr bool by_tma() { return false; }
  template <class Stored, class W>
  TILERY_KERNEL static void start(const W& /*window*/, uint8* /*slot*/, uint64* /*full*/) {}
};

/// This copier serves a view through a layout. Unless it is `Certain`, the map says whether it
/// could be made. With `Multicast`, the map's box is half a tile.
template <bool Certain, bool Multicast>
struct ByTma {
  static constexpr bool certain = Certain;
  static constexpr bool multicast = Multicast;
  const TensorMap* map;

  TILERY_KERNEL bool by_tma() const { return gpu::has_tma && (Certain || map->usable); }

  template <class Stored, class W>
  TILERY_KERNEL void start(const W& window, uint8* slot, uint64* full) const {
    constexpr int rank = W::View::rank;
    constexpr Panels panels = Stored::panels();
    constexpr int half = Stored::rows / 2;
    Array<int, 5> at = tma_coordinates(window.origin);
    // An index far outside could wrap to one inside. TMA writes zeros for rows before 0.
    if (window.empty()) at = {{0, -Stored::rows}};
    if constexpr (Multicast && gpu::has_multicast) {
      const int own = static_cast<int>(gpu::block_index(0) % 2) * half;
      at[1] += own;
      slot += own * panels.width();
    }
    TILERY_UNROLL
    for (int done = 0; done < panels.bytes(); done += panels.panel_bytes()) {
      gpu::tma_load<rank, Multicast && gpu::has_multicast>(slot + done, map, at, full);
      if constexpr (Multicast && !gpu::has_multicast) {
        Array<int, 5> below = at;
        below[1] += half;
        gpu::tma_load<rank, false>(slot + done + half * panels.width(), map, below, full);
      }
      at[0] += panels.width() / sizeof(typename W::View::value_type);
    }
  }
};

/// A pipelined partition, and what copies its tiles.
template <class V, class S, class Copier, int Stages = 0>
struct PipelinedSource {
  using Tiles_ = Partition<V, S>;
  static constexpr int stages_ = Stages;

  Partition<V, S> tiles;
  Copier copier;
};

template <class ThreadGroup, class V, class S, class Copier>
struct PipelinedLoad : Partition<V, S> {
  using T = typename V::value_type;
  using Stored = Stage<T, S>;

  static constexpr bool pipelined_ = true;
  static constexpr bool gathers_ = is_same<Copier, ByThreads>;
  Copier copier_;
  Ring* ring_;

  /// The same pipeline, filled from another view.
  template <class Other>
  TILERY_KERNEL PipelinedLoad<ThreadGroup, Other, S, Copier> through_(const Other& view) const {
    return {{view}, copier_, ring_};
  }

  template <bool Tiled>
  TILERY_KERNEL auto next_(const Coordinate<V::rank>& index) const {
    const Window<V, S, Tiled> window(this->view_, index);
    if constexpr (is_same<ThreadGroup, Idle>) {
      produce_(window);
      Tile<T, S, Idle, Grain<1, 1>> nothing;
      nothing.valid_ = window.valid;
      return nothing;
    } else {
      const int slot = ring_->acquire();
      return Staged<T, S, ThreadGroup>(address_(slot), window.valid, ring_, slot);
    }
  }

  TILERY_KERNEL uint8* address_(int slot) const {
    return ring_->slots + slot * Stored::panels().slot_bytes();
  }

  template <class W>
  TILERY_KERNEL void produce_(const W& window) const {
    if (copier_.by_tma() && !ring_->served_here) return;
    const int slot = ring_->reserve();
    if (copier_.by_tma()) {
      if constexpr (gpu::has_tma) {
        if (ring_->paired) {
          TILERY_UNROLL
          for (const int64 at : window.origin.items) {
            ring_->history = (ring_->history + static_cast<uint32>(at)) * 0x9e3779b1;
          }
        }
        if (gpu::elect_lane()) {
          Panels copied = Stored::panels();
          if constexpr (requires { copier_.rows; }) copied.rows = copier_.rows;
          gpu::expect_bytes(ring_->full(slot), copied.bytes());
          copier_.template start<Stored>(window, address_(slot), ring_->full(slot));
        }
      }
    } else if constexpr (!gpu::has_tma || !requires { requires Copier::certain; }) {
      const auto thread = static_cast<int>(gpu::thread_index() % producer_threads);
      copy_by_threads<T, S>(window, address_(slot), thread, ring_->full(slot));
    }
  }
};

}  // namespace tilery::detail
