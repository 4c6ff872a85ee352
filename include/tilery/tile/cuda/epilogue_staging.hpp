// Stores of accumulators in a pipelined kernel on Hopper. A lane holds only pairs of neighbours, so
// each warp lays 8 of its rows out in its own part of the epilogue staging buffer, and writes them
// as whole vectors, with no barrier across the block. A row lies there as it does within 16 bytes
// of global memory, so rows of any alignment leave as vectors too, apart from their two ends.
#pragma once

#include <tilery/tile/cuda/memory.hpp>
#include <tilery/tile/cuda/panels.hpp>
#include <tilery/tile/cuda/tma_ptx.hpp>

namespace tilery::detail {

template <class X, class W>
class EpilogueStaging {
  using T = Element<X>;
  using ThreadGroup = ThreadGroupOf<X>;
  static constexpr int size = sizeof(T);

 public:
  static constexpr WarpGrid warps =
      matrix_warps(X::extent(0), X::extent(1), ThreadGroup::geometry());
  static constexpr int bands = X::extent(0) / 16 / warps.rows;
  static constexpr int columns = X::extent(1) / warps.columns;
  static constexpr int own_bytes =
      epilogue_bytes / (ThreadGroup::teams * ThreadGroup::threads / warp_size) / 128 * 128;

 private:
  /// The 16 bytes are room to shift a row, and make the rows start in different banks.
  TILERY_KERNEL static constexpr int pitch_of(int width) { return round_up(width * size, 32) + 16; }
  TILERY_KERNEL static constexpr int widest() {
    int width = columns;
    while (columns % width != 0 || 8 * pitch_of(width) > own_bytes) width -= 8;
    return width;
  }
  static constexpr int width = widest();
  static constexpr int pitch = pitch_of(width);

 public:
  TILERY_KERNEL static void store(const X& tile, const W& window) {
    const auto warp = static_cast<int>(ThreadGroup::index(Unit::warp));
    if (warp >= warps.rows * warps.columns) return;
    gpu::await_store_sources();
    const uint32 lane = ThreadGroup::index(Unit::lane);
    const Point<2> corner{{warp % warps.rows * 16, warp / warps.rows * columns}};
    const int64 stride = window.view.addressing_.strides()[W::leading];
    T* const first = reinterpret_cast<T*>(window.view.data_) + window.locate(corner).offset;
    TILERY_UNROLL
    for (int round = 0; round < 2 * bands * (columns / width); ++round) {
      const int lower = round % 2;
      const int column = round / 2 % (columns / width) * width;
      const int band = round / 2 / (columns / width);
      const int top = band * 16 * warps.rows + 8 * lower;
      const int start = corner[1] + column;
      const Interval part =
          intersect({window.valid[1].begin - start, window.valid[1].end - start}, {0, width});
      const auto line = [&](uint32 row) {
        const bool valid = window.valid[0].contains(corner[0] + top + static_cast<int>(row));
        return Line(
            first + (top + row) * stride + column,
            gpu::staging_buffer() + gpu::thread_index() / warp_size * own_bytes + row * pitch, part,
            valid);
      };
      const Line own = line(lane / 4);
      gpu::warp_barrier();
      lay_out(tile, (band * columns + column) / 2 + 2 * lower, own.from + lane % 4 * 2,
              aligned(2 * size) || (stride % 2 == 0 && is_aligned(first, 2)));
      gpu::warp_barrier();
      send_vectors(line, lane);
      if (!whole_vectors && own.valid) own.send_ends(static_cast<int>(lane % 4));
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

  static constexpr int vector = 16 / size;
  static constexpr int vectors = divide_up(width, vector);
  static constexpr bool whole_vectors =
      aligned(16) &&
      gcd(nth(typename X::Grain_{}, 1), nth(Lift<Grain, W::grains()>{}, 1)) % vector == 0;

  /// One row: where it lies in the staging buffer, and where it goes in global memory.
  struct Line {
    T* to;
    int shift;  ///< The elements between the last 16-byte boundary and `to`.
    T* from;
    Interval part;
    bool valid;

    TILERY_KERNEL Line(T* target, uint8* room, Interval columns, bool inside)
        : to(target),
          shift(aligned(16) ? 0 : static_cast<int>(reinterpret_cast<uint64>(to) % 16 / size)),
          from(reinterpret_cast<T*>(room) + shift),
          part(columns),
          valid(inside) {}

    /// The row's four lanes write the valid elements of the vectors that the part's ends cut.
    TILERY_KERNEL void send_ends(int lane) const {
      const int begin = least(((part.begin + shift + vector - 1) & -vector) - shift, part.end);
      const int end = greatest(((part.end + shift) & -vector) - shift, begin);
      TILERY_UNROLL
      for (int step = 0; step < vector; step += 4) {
        const int head = part.begin + step + lane;
        const int tail = end + step + lane;
        if (head < begin) to[head] = from[head];
        if (tail < part.end) to[tail] = from[tail];
      }
    }
  };

  template <class Lines>
  TILERY_KERNEL static void send_vectors(const Lines& line_of, uint32 lane) {
    constexpr int turns = divide_up(8 * vectors, warp_size);
    Array<Words<16>, turns> held{};
    const auto each = [&](const auto& f) {
      TILERY_UNROLL
      for (int turn = 0; turn < turns; ++turn) {
        const uint32 number = turn * warp_size + lane;
        if (8 * vectors % warp_size != 0 && number >= 8 * vectors) break;
        const Line line = line_of(number / vectors);
        f(held[turn], line, static_cast<int>(number % vectors) * vector - line.shift);
      }
    };
    each(
        [](Words<16>& words, const Line& line, int at) { words = read_words<16>(line.from + at); });
    each([](const Words<16>& words, const Line& line, int at) {
      if (line.valid && at >= line.part.begin && at + vector <= line.part.end) {
        write_words<Space::global>(line.to + at, words);
      }
    });
  }
};

template <class X, class W>
TILERY_KERNEL constexpr bool suits_epilogue_staging() {
  if constexpr (gpu::has_epilogue_staging && requires { ThreadGroupOf<X>::geometry(); } &&
                ThreadGroupOf<X>::pipelined && X::rank == 2) {
    using S = typename X::Shape_;
    return W::Addressing::unit_stride && W::follows_view && W::fastest == 1 &&
           (is_float<Element<X>> || is_integer<Element<X>>) &&
           matrix_warps(S::extent(0), S::extent(1), ThreadGroupOf<X>::geometry()).rows > 0 &&
           is_same<typename X::Storage_, typename ThreadGroupOf<X>::template MatrixStorage<S>>;
  }
  return false;
}

/// A user's tile of this size is not worth the buffer, which could cost its kernel a resident
/// block.
inline constexpr int small_result_bytes = 4096;

template <class ThreadGroup, Spread P, class X, class W>
  requires(suits_epilogue_staging<X, W>() &&
           !(ThreadGroup::fenced && sizeof(Element<X>) * X::Shape_::size <= small_result_bytes))
TILERY_KERNEL void store_values(InRegisters<ThreadGroup, P> /*storage*/, const X& tile,
                                const W& window) {
  EpilogueStaging<X, W>::store(tile, window);
}

}  // namespace tilery::detail
