// How the producers of a pipeline copy a tile that the copy engine cannot: in the widest pieces
// that its address, strides and edges allow, and without waiting for any of 4 bytes or more.
#pragma once

#include <tilery/tile/cuda/staged_cursor.hpp>
#include <tilery/tile/cuda/thread_copy_ptx.hpp>
#include <tilery/tile/window.hpp>

namespace tilery::detail {

/// Which way neighbouring lanes go through a tile, and how they find their addresses.
enum class Walk : uint8 {
  rows,        ///< Along rows.
  whole_rows,  ///< Along rows of a chain that are contiguous in each panel, and located only once.
  columns,     ///< Down columns.
};

/// The copy in pieces of `Bytes`. Lanes lie along a line, which is a row or a column. Each thread
/// takes the same place in a batch of lines, so that all its steps are constants.
template <class W, class S, int Bytes, Walk Way>
class ThreadCopy {
  using T = typename W::View::value_type;
  using Stored = Stage<T, S>;

  static constexpr bool strided = W::Addressing::strided;
  static constexpr int along = Way == Walk::columns ? 0 : 1;
  static constexpr int across = 1 - along;
  static constexpr int width = Bytes / sizeof(T);
  static constexpr int lanes =
      along == 0 ? gcd(Stored::rows, warp_size) : Stored::panels().width() / Bytes;
  static constexpr int lines = S::extent(across);
  static constexpr int pitch = producer_threads / lanes;
  /// Locating a piece in a chain takes about a hundred instructions, so only a few are unrolled.
  static constexpr int most = strided ? 8 : Way == Walk::whole_rows ? lanes : Bytes < 4 ? 2 : 1;
  static constexpr int batch = least(ceil_power_of_two(divide_up(lines, pitch)), most);

 public:
  TILERY_KERNEL static void run(const W& window, uint8* slot, uint32 thread, uint64* full) {
    // Or the compiler would keep each way's addresses, in registers that producers do not have.
    gpu::forget(thread);
    const auto lane = static_cast<int>(thread % lanes);
    const auto line = static_cast<int>(thread / lanes);
    TILERY_NO_UNROLL
    for (int place = 0; place < S::extent(along); place += lanes * width) {
      TILERY_NO_UNROLL
      for (int first = 0; first < lines; first += batch * pitch) {
        copy_batch(window, slot, first + line, place, lane);
      }
    }
    if constexpr (Bytes < 4) {
      gpu::arrive(full);
    } else {
      gpu::arrive_after_copies(full);
    }
  }

 private:
  struct Source {
    uint64 address;
    bool present;
  };

  TILERY_KERNEL static Point<2> point(int line, int place) {
    return along == 1 ? Point<2>{{line, place}} : Point<2>{{place, line}};
  }

  /// The step stays apart, so that a constant one costs only the comparison.
  TILERY_KERNEL static bool is_valid(const W& window, int axis, int own, int step = 0) {
    const Interval valid = window.valid[axis];
    return (W::tiled || step >= valid.begin - own) & (step < valid.end - own);
  }

  TILERY_KERNEL static Source locate(const W& window, int line, int place) {
    const Address at = window.locate(point(line, place));
    return {reinterpret_cast<uint64>(window.view.data_) + sizeof(T) * at.offset,
            at.present && is_valid(window, across, line)};
  }

  TILERY_KERNEL static void copy_batch(const W& window, uint8* slot, int line, int start,
                                       int lane) {
    const int place = start + lane * width;
    const bool inside = is_valid(window, along, place);
    uint64 base = 0;
    [[maybe_unused]] uint64 stride = 0;
    if constexpr (strided) {
      base = locate(window, line, place).address;
      auto words =
          bit_cast<Array<uint32, 2>>(window.view.addressing_.strides()[W::leading + across]);
      gpu::forget(words[0]);
      stride = bit_cast<uint64>(words) * (pitch * sizeof(T));
    } else if constexpr (Way == Walk::whole_rows) {
      // Each lane locates another line of the batch. No address is negative.
      const Source own = locate(window, line + lane * pitch, start);
      base = own.present ? own.address : own.address | uint64{1} << 63;
    }
    const auto source = [&](int i) -> Source {
      if constexpr (strided) {
        const uint64 address = base;
        base += stride;
        return {address, is_valid(window, across, line, i * pitch)};
      } else if constexpr (Way == Walk::whole_rows) {
        const uint64 address = gpu::read_in_group<lanes>(base, i);
        return {address + lane * Bytes, static_cast<int64>(address) >= 0};
      } else {
        return locate(window, line + i * pitch, place);
      }
    };

    const Point<2> own = point(line, place);
    const StagedCursor<T, Stored> cursor(slot, own[0], own[1]);
    const auto target = [&](int i) { return cursor.at(along * i * pitch, across * i * pitch); };
    const auto exists = [&](int i) {
      return lines % (batch * pitch) == 0 || line + i * pitch < lines;
    };
    [[maybe_unused]] Array<Bits<sizeof(T)>, batch> held{};
    TILERY_UNROLL
    for (int i = 0; i < batch; ++i) {
      const Source from = source(i);
      if constexpr (Bytes >= 4) {
        if (exists(i)) gpu::copy_async<Bytes>(target(i), from.address, inside && from.present);
      } else if (inside && from.present) {
        held[i] = gpu::read_global<Bits<Bytes>>(from.address);
      }
    }
    if constexpr (Bytes < 4) {
      TILERY_UNROLL
      for (int i = 0; i < batch; ++i) {
        if (exists(i)) *target(i) = bit_cast<T>(held[i]);
      }
    }
  }
};

/// The bytes in a piece that a window's type alone allows: an element's, or more.
template <class W>
TILERY_KERNEL constexpr int promised_piece() {
  using V = typename W::View;
  const int elements =
      W::Addressing::fastest == V::rank - 1 ? gcd(V::alignment_, W::grains()[1]) : 1;
  constexpr int size = sizeof(typename V::value_type);
  return elements * size < 4 ? size : least(elements * size, 16);
}

/// A number of bytes whose every divisor, up to 16, is a size of piece that the window allows: each
/// such piece of a row is contiguous and aligned, and lies wholly inside or wholly outside.
template <class W>
TILERY_KERNEL uint32 piece_multiple(const W& window) {
  using V = typename W::View;
  const auto& addressing = window.view.addressing_;
  // The valid part begins where the window or the view does.
  uint32 elements = window.origin[V::rank - 1] | window.valid[1].end;
  if constexpr (W::Addressing::strided) {
    const auto strides = addressing.strides();
    elements |= strides[V::rank - 1] == 1 ? 0 : 1;
    TILERY_UNROLL
    for (int a = 0; a < V::rank - 1; ++a) elements |= addressing.extents()[a] > 1 ? strides[a] : 0;
  } else {
    elements |= addressing.widest;
  }
  return elements * sizeof(typename V::value_type) | reinterpret_cast<uint64>(window.view.data_);
}

template <int Bytes, class S, class W>
TILERY_KERNEL void copy_in_pieces(const W& window, uint8* slot, int thread, uint64* full,
                                  uint32 multiple) {
  if constexpr (Bytes > promised_piece<W>()) {
    constexpr int smaller = Bytes > 4 ? Bytes / 2 : promised_piece<W>();
    if (multiple % Bytes != 0)
      return copy_in_pieces<smaller, S>(window, slot, thread, full, multiple);
  }
  ThreadCopy<W, S, Bytes, Walk::rows>::run(window, slot, thread, full);
}

/// Each of the producers arrives once on `full`, when its part of the tile has landed. What lies
/// outside the view, or in a pad's border, becomes zero.
template <class T, class S, class W>
TILERY_KERNEL void copy_by_threads(const W& window, uint8* slot, int thread, uint64* full) {
  using Addressing = typename W::Addressing;
  constexpr int last = W::View::rank - 1;
  const Addressing& addressing = window.view.addressing_;
  const uint32 multiple = piece_multiple(window);
  if constexpr (!Addressing::strided) {
    constexpr int run = Stage<T, S>::panels().width() / sizeof(T);
    if (multiple % 16 == 0 && addressing.has_vectors(run) && window.origin[last] % run == 0) {
      return ThreadCopy<W, S, 16, Walk::whole_rows>::run(window, slot, thread, full);
    }
  } else if constexpr (!Addressing::unit_stride || Addressing::fastest != last) {
    const auto strides = addressing.strides();
    if (strides[last - 1] == 1 && strides[last] != 1) {
      return ThreadCopy<W, S, sizeof(T), Walk::columns>::run(window, slot, thread, full);
    }
  }
  copy_in_pieces<16, S>(window, slot, thread, full, multiple);
}

}  // namespace tilery::detail
