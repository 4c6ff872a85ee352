// How the producers of a pipeline copy a tile that TMA cannot: in the widest pieces
// that its address, strides and edges allow, and without waiting for any of 4 bytes or more.
#pragma once

#include <tilery/tile/cuda/thread_copy_sources.hpp>

namespace tilery::detail {

template <class Way, template <class> class Finder>
class ThreadCopy {
  using W = typename Way::Window;
  using T = typename Way::T;
  static constexpr int group = Finder<Way>::group;
  static constexpr int batch = Finder<Way>::batch;
  static constexpr int pitch = Way::pitch;

 public:
  TILERY_KERNEL static void run(const W& window, uint8* slot, uint32 thread, uint64* full) {
    // Without this the compiler would keep the addresses for every size of piece in registers, of
    // which the producers have few.
    gpu::forget(thread);
    const auto lane = static_cast<int>(thread % Way::lanes);
    const auto line = static_cast<int>(thread / Way::lanes);
    TILERY_NO_UNROLL
    for (int start = 0; start < Way::length; start += Way::lanes * Way::width) {
      Finder<Way> finder{window, start + lane * Way::width};
      TILERY_NO_UNROLL
      for (int first = 0; first < Way::lines; first += group * pitch) {
        finder.seek(first + line);
        TILERY_NO_UNROLL
        for (int done = 0; done < group; done += batch) {
          copy_batch(finder, done, slot, first + line + done * pitch);
        }
      }
    }
    if constexpr (Way::bytes < 4) {
      gpu::arrive(full);
    } else {
      gpu::arrive_after_copies(full);
    }
  }

 private:
  /// The step stays apart, so that a constant one costs only the comparison.
  TILERY_KERNEL static bool is_valid(const W& window, int axis, int own, int step = 0) {
    const Interval valid = window.valid[axis];
    return (W::tiled || step >= valid.begin - own) & (step < valid.end - own);
  }

  TILERY_KERNEL static void copy_batch(Finder<Way>& finder, int done, uint8* slot, int line) {
    const bool inside = is_valid(finder.window, Way::along, finder.place);
    const Point<2> own = Way::point(line, finder.place);
    const StagedCursor<T, typename Way::Stored> cursor(slot, own[0], own[1]);
    const auto target = [&](int i) {
      return cursor.at(Way::along * i * pitch, Way::across * i * pitch);
    };
    const auto exists = [&](int i) {
      return Way::lines % (group * pitch) == 0 || line + i * pitch < Way::lines;
    };
    [[maybe_unused]] Array<Bits<sizeof(T)>, batch> held{};
    TILERY_UNROLL
    for (int i = 0; i < batch; ++i) {
      const PieceSource from = finder.next(done + i);
      const bool present =
          inside & from.present & is_valid(finder.window, Way::across, line, i * pitch);
      if constexpr (Way::bytes >= 4) {
        if (exists(i)) gpu::copy_async<Way::bytes>(target(i), from.address, present);
      } else if (present) {
        held[i] = gpu::read_global<Bits<sizeof(T)>>(from.address);
      }
    }
    if constexpr (Way::bytes < 4) {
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
  const int elements = W::Addressing::fastest == V::rank - 1 ? gcd(V::alignment_, V::divisor_) : 1;
  constexpr int size = sizeof(typename V::value_type);
  return elements * size < 4 ? size : least(elements * size, 16);
}

/// A number of bytes whose every divisor, up to 16, is a size of piece that the window allows: each
/// such piece of a row is contiguous and aligned, and lies wholly inside or wholly outside.
template <class W>
TILERY_KERNEL uint32 piece_multiple(const W& window) {
  using V = typename W::View;
  const auto& addressing = window.view.addressing_;
  // A pipelined tile starts a multiple of 16 bytes along its row, so only its end can cut a piece.
  uint32 elements = window.valid[1].end;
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

template <template <class> class Finder, class S, int Bytes = 16, class W>
TILERY_KERNEL void copy_in_pieces(const W& window, uint8* slot, int thread, uint64* full,
                                  uint32 multiple) {
  if constexpr (Bytes > promised_piece<W>()) {
    constexpr int smaller = Bytes > 4 ? Bytes / 2 : promised_piece<W>();
    if (multiple % Bytes != 0) {
      return copy_in_pieces<Finder, S, smaller>(window, slot, thread, full, multiple);
    }
  }
  ThreadCopy<Sweep<W, S, Bytes>, Finder>::run(window, slot, thread, full);
}

/// Each of the producers arrives once on `full`, when its part of the tile has landed. What lies
/// outside the view, or in a pad's border, becomes zero.
template <class T, class S, class W>
TILERY_KERNEL void copy_by_threads(const W& window, uint8* slot, int thread, uint64* full) {
  using Addressing = typename W::Addressing;
  constexpr int last = W::View::rank - 1;
  const Addressing& addressing = window.view.addressing_;
  const uint32 multiple = piece_multiple(window);
  if constexpr (Addressing::strided) {
    if constexpr (!Addressing::unit_stride || Addressing::fastest != last) {
      const auto strides = addressing.strides();
      if (strides[last - 1] == 1 && strides[last] != 1) {
        return ThreadCopy<Sweep<W, S, sizeof(T), 0>, BySteps>::run(window, slot, thread, full);
      }
    }
    copy_in_pieces<BySteps, S>(window, slot, thread, full, multiple);
  } else {
    constexpr int run = Stage<T, S>::panels().width() / sizeof(T);
    if (multiple % 16 == 0 && addressing.has_vectors(run) && window.origin[last] % run == 0) {
      ThreadCopy<Sweep<W, S, 16>, ByRows>::run(window, slot, thread, full);
    } else if constexpr (!rules::is_separable<decltype(addressing.map)>) {
      copy_in_pieces<ByPieces, S>(window, slot, thread, full, multiple);
    } else if (has_short_guards(addressing.map)) {
      copy_in_pieces<ByTerms, S>(window, slot, thread, full, multiple);
    } else {
      ThreadCopy<Sweep<W, S, sizeof(T)>, ByPieces>::run(window, slot, thread, full);
    }
  }
}

}  // namespace tilery::detail
