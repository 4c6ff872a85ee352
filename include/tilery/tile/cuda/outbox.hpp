// Stores of accumulators in a pipelined kernel on Hopper. A lane holds only pairs of neighbours, so
// each warp lays 8 of its rows out in its own part of the outbox, and the copy engine writes them
// while the warp goes on. A row lies there as it does within 16 bytes of global memory, so rows of
// any alignment work, and need no descriptor: only their ragged ends are written by threads.
#pragma once

#include <tilery/tile/cuda/engine_ptx.hpp>
#include <tilery/tile/cuda/memory.hpp>
#include <tilery/tile/cuda/panels.hpp>

namespace tilery::detail {

template <class X, class W>
class Outbox {
  using T = Element<X>;
  using Team = TeamOf<X>;
  static constexpr int size = sizeof(T);
  static constexpr WarpGrid warps = matrix_warps(X::extent(0), X::extent(1), Team::geometry());
  static constexpr int bands = X::extent(0) / 16 / warps.rows;
  static constexpr int columns = X::extent(1) / warps.columns;
  static constexpr int own_bytes = outbox_bytes / (Team::threads / warp_size) / 16 * 16;

  /// The 16 bytes are room to shift a row, and make the rows start in different banks.
  TILERY_KERNEL static constexpr int pitch_of(int width) { return round_up(width * size, 32) + 16; }
  TILERY_KERNEL static constexpr int widest() {
    int width = columns;
    while (columns % width != 0 || 8 * pitch_of(width) > own_bytes) width -= 8;
    return width;
  }
  static constexpr int width = widest();
  static constexpr int pitch = pitch_of(width);
  static constexpr int buffers = own_bytes / (8 * pitch);

 public:
  TILERY_KERNEL static void store(const X& tile, const W& window) {
    const auto warp = static_cast<int>(Team::index(Unit::warp));
    if (warp >= warps.rows * warps.columns) return;
    const auto lane = static_cast<int>(Team::index(Unit::lane));
    const SeatOf<X> seat;
    const int64 stride = window.view.addressing_.strides()[W::leading];
    T* const first = reinterpret_cast<T*>(window.view.data_) +
                     window.locate({{seat.origin[0], seat.origin[1] - lane % 4 * 2}}).offset;
    uint8* const own = gpu::dynamic_shared() + warp * own_bytes + lane / 4 * pitch;
    TILERY_UNROLL
    for (int round = 0; round < 2 * bands * (columns / width); ++round) {
      const int lower = round % 2;
      const int column = round / 2 % (columns / width) * width;
      const int band = round / 2 / (columns / width);
      const int row = band * 16 * warps.rows + 8 * lower;
      if (round % buffers == 0) {
        gpu::await_store_sources();
        gpu::warp_barrier();
      }
      T* const to = first + row * stride + column;
      const int shift = aligned(16) ? 0 : static_cast<int>(reinterpret_cast<uint64>(to) % 16);
      T* const line = reinterpret_cast<T*>(own + round % buffers * 8 * pitch + shift);
      lay_out(tile, (band * columns + column) / 2 + 2 * lower, line + lane % 4 * 2,
              aligned(2 * size) || (stride % 2 == 0 && is_aligned(to, 2)));
      gpu::fence_async();
      gpu::warp_barrier();
      const int start = seat.origin[1] - lane % 4 * 2 + column;
      const Interval valid = window.valid[1];
      if (window.valid[0].contains(seat.origin[0] + row)) {
        send(to, line, shift / size,
             intersect({valid.begin - start, valid.end - start}, {0, width}), lane % 4);
      }
    }
  }

 private:
  /// Whether the type shows that every line starts at a multiple of this many bytes.
  TILERY_KERNEL static constexpr bool aligned(int bytes) {
    return W::tiled && gcd(W::View::alignment_, width) * size % bytes == 0;
  }

  TILERY_KERNEL static void lay_out(const X& tile, int first, T* to, bool in_pairs) {
    if (in_pairs) {
      TILERY_UNROLL
      for (int j = 0; j < width; j += 8) {
        if constexpr (size > 1) write_vector<2, Space::shared>(tile.values_, first + j / 2, to + j);
      }
    }
    if (!in_pairs || size == 1) {
      TILERY_UNROLL
      for (int j = 0; j < width; j += 8) {
        to[j] = tile.values_[first + j / 2];
        to[j + 1] = tile.values_[first + j / 2 + 1];
      }
    }
  }

  /// The four lanes of a row write its `part`, which starts `shift` elements past a boundary.
  TILERY_KERNEL static void send(T* to, const T* line, int shift, Interval part, int lane) {
    constexpr int vector = 16 / size;
    const int begin = least(round_up(part.begin + shift, vector) - shift, part.end);
    const int end = greatest((part.end + shift) / vector * vector - shift, begin);
    if (lane == 0 && begin < end) gpu::start_store(to + begin, line + begin, (end - begin) * size);
    if (begin == part.begin && end == part.end) return;
    TILERY_UNROLL
    for (int i = lane; i < lane + vector; i += 4) {
      if (part.begin + i < begin) to[part.begin + i] = line[part.begin + i];
      if (end + i < part.end) to[end + i] = line[end + i];
    }
  }
};

template <class X, class W>
TILERY_KERNEL constexpr bool suits_outbox() {
  if constexpr (gpu::has_outbox && TeamOf<X>::pipelined && X::rank == 2) {
    using S = typename X::Shape_;
    return W::Addressing::unit_stride && W::follows_view && W::fastest == 1 &&
           (is_float<Element<X>> || is_integer<Element<X>>) &&
           matrix_warps(S::extent(0), S::extent(1), TeamOf<X>::geometry()).rows > 0 &&
           is_same<typename X::Home_, typename TeamOf<X>::template MatrixHome<S>>;
  }
  return false;
}

template <class Team, Spread P, class X, class W>
  requires(suits_outbox<X, W>())
TILERY_KERNEL void store_values(InRegisters<Team, P> /*home*/, const X& tile, const W& window) {
  Outbox<X, W>::store(tile, window);
}

}  // namespace tilery::detail
