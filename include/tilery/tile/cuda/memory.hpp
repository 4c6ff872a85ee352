// Loads and stores on a GPU. Each thread moves its runs as vectors whenever the window is aligned,
// which the view's type may promise and is otherwise tested once for the whole block.
#pragma once

#include <tilery/tile/cuda/storage.hpp>
#include <tilery/tile/window.hpp>

namespace tilery::detail {

/// data + offset, which may lie anywhere. If `Opaque`, the compiler cannot see through the sum, and
/// keeps it in registers rather than work it out again for each of many small accesses.
template <bool Opaque, class T>
TILERY_KERNEL T* advanced(T* data, int64 offset) {
#if defined(__CUDA_ARCH__)
  if constexpr (Opaque) {
    int64 bytes = sizeof(T) * offset;
    asm("" : "+l"(bytes));
    return reinterpret_cast<T*>(const_cast<char*>(reinterpret_cast<const char*>(data)) + bytes);
  } else {
    return data + offset;
  }
#else
  return reinterpret_cast<T*>(reinterpret_cast<uint64>(data) + sizeof(T) * offset);
#endif
}

/// How this thread's values of tile X meet window W.
template <class X, class W>
class WindowAccess {
  using V = typename W::View;
  using T = Element<X>;
  using Pointer = If<is_same<decltype(V::data_), typename V::value_type*>, T, const T>*;
  static constexpr int axis = W::fastest;
  static constexpr int view_axis = axis + W::leading;
  static constexpr bool strided = W::Addressing::strided;
  static constexpr int grain =
      gcd(nth(typename X::Grain_{}, axis), nth(Lift<Grain, W::grains()>{}, axis));

 public:
  static constexpr int width =
      W::follows_view ? access_width<T>(gcd(X::Storage_::spread.run(axis), X::extent(axis))) : 1;
  /// Whether the type shows that no vector lies partly outside.
  static constexpr bool clean_edges = grain % width == 0;
  static constexpr bool promises_vectors = clean_edges && W::tiled && V::alignment_ % width == 0;
  /// A user's `load_at` knows nothing of its edges, and finding them can take more
  /// instructions than all else in a stencil. So it first asks whether the tile has any.
  static constexpr bool has_fast_path = strided && !W::tiled && ThreadGroupOf<X>::fenced;

  TILERY_KERNEL explicit WindowAccess(const W& window)
      : window_(window), base_(reinterpret_cast<Pointer>(window.view.data_)) {
    if constexpr (strided) {
      base_ = advanced < width == 1 || has_fast_path > (base_, window.locate(coord_.origin).offset);
    }
  }

  [[nodiscard]] TILERY_KERNEL bool aligned() const {
    const auto& addressing = window_.view.addressing_;
    if constexpr (width == 1 || (W::tiled && V::alignment_ % width == 0)) {
      return true;
    } else if constexpr (strided) {
      const auto strides = addressing.strides();
      const uint64 first = reinterpret_cast<uint64>(window_.view.data_) +
                           sizeof(T) * addressing.locate(window_.origin).offset;
      bool holds = strides[view_axis] == 1 && first % (sizeof(T) * width) == 0;
      TILERY_UNROLL
      for (int a = 0; a < X::rank; ++a) {
        if (a != axis && X::extent(a) > 1) holds = holds && strides[W::leading + a] % width == 0;
      }
      return holds;
    } else {
      return addressing.has_vectors(width) && is_aligned(window_.view.data_, width) &&
             window_.origin[view_axis] % width == 0;
    }
  }

  [[nodiscard]] TILERY_KERNEL bool cuts_no_vector() const {
    const Interval valid = window_.valid[axis];
    return clean_edges || (valid.begin | valid.end) % width == 0;
  }

  /// Whether the vectors that the edges cut still lie within the memory that the view spans. Their
  /// other elements are not valid, so they may hold a neighbouring row's values.
  [[nodiscard]] TILERY_KERNEL bool may_overhang() const {
    if constexpr (strided) {
      const auto strides = window_.view.addressing_.strides();
      const auto lengths = window_.view.addressing_.extents();
      uint64 below = 0;  // Unsigned, so that a window far outside only wraps.
      uint64 above = 0;
      TILERY_UNROLL
      for (int a = 0; a < V::rank; ++a) {
        Interval part =
            a < W::leading ? Interval{0, 1} : window_.valid[greatest(a - W::leading, 0)];
        if (a == view_axis) part = {part.begin / width * width, round_up(part.end, width)};
        const uint64 before = static_cast<uint64>(window_.origin[a]) + part.begin;
        const uint64 after = static_cast<uint64>(lengths[a]) - window_.origin[a] - part.end;
        below += strides[a] * (strides[a] < 0 ? -after : before);
        above += strides[a] * (strides[a] < 0 ? -before : after);
      }
      return static_cast<int64>(below | above) >= 0;
    }
    return false;
  }

  [[nodiscard]] TILERY_KERNEL bool valid(int v) const {
    return coord_.inside(v, window_.valid,
                         Lift<Grain, replaced(repeated(1, X::rank), axis, grain)>{});
  }
  [[nodiscard]] TILERY_KERNEL bool exists(int v) const { return coord_.exists(v); }
  /// Whether some, or all, of the vector that starts at value v is valid.
  [[nodiscard]] TILERY_KERNEL bool some_valid(int v) const {
    return reaches(v, clean_edges || window_.valid[axis].size() == 0 ? 0 : width - 1, 0);
  }
  [[nodiscard]] TILERY_KERNEL bool all_valid(int v) const {
    return reaches(v, 0, clean_edges ? 0 : width - 1);
  }

  /// Calls f(address) unless value v lies in a pad's border.
  template <class F>
  TILERY_KERNEL void at(int v, const F& f) const {
    if constexpr (strided) {
      const auto strides = window_.view.addressing_.strides();
      int64 offset = 0;
      TILERY_UNROLL
      for (int a = 0; a < X::rank; ++a) offset += coord_.step(v)[a] * strides[W::leading + a];
      f(base_ + offset);
    } else if (const Address found = window_.locate(coord_.point(v)); found.present) {
      f(base_ + found.offset);
    }
  }

 private:
  [[nodiscard]] TILERY_KERNEL bool reaches(int v, int earlier, int sooner) const {
    Box<X::rank> box = window_.valid;
    box[axis] = {box[axis].begin - earlier, box[axis].end - sooner};
    return coord_.inside(v, box, Lift<Grain, repeated(1, X::rank)>{});
  }

  const W& window_;
  ThreadCoordOf<X> coord_;
  Pointer base_;
};

/// Narrow elements are packed only once all have been asked for, as packing waits for them.
template <class X, class W, class T>
TILERY_KERNEL void load_singly(X& tile, const WindowAccess<X, W>& access, T border, bool interior) {
  constexpr int count = X::Storage_::values;
  Array<T, count> values;
  const auto read = [&](bool whole) {
    TILERY_UNROLL
    for (int v = 0; v < count; ++v) {
      values[v] = border;
      if (whole || (interior ? access.exists(v) : access.valid(v)))
        access.at(v, [&](const T* from) { values[v] = *from; });
    }
  };
  // A thread has few predicates for its loads. Its first and last values are opposite corners.
  constexpr bool usual =
      WindowAccess<X, W>::width == 1 && W::Addressing::strided &&
      X::Storage_::spread.size(Unit::value, ~X::Storage_::spread.on(W::fastest)) > 4;
  usual && !interior && access.valid(0) && access.valid(count - 1) ? read(true) : read(false);
  TILERY_UNROLL
  for (int v = 0; v < count; ++v) tile.values_.set(v, values[v]);
}

template <class X, class W, class T>
TILERY_KERNEL void load_vectors(X& tile, const WindowAccess<X, W>& access, T border,
                                bool interior) {
  constexpr int count = X::Storage_::values;
  constexpr int width = WindowAccess<X, W>::width;
  TILERY_UNROLL
  for (int v = 0; v < count; ++v) tile.values_.set(v, border);
  TILERY_UNROLL
  for (int v = 0; v < count; v += width) {
    if (!(interior ? access.exists(v) : access.some_valid(v))) continue;
    access.at(v, [&](const T* from) { read_vector<width>(tile.values_, v, from); });
  }
  if constexpr (X::Grain_::whole) {
    if (interior || access.cuts_no_vector()) return;
    TILERY_UNROLL
    for (int v = 0; v < count; ++v) tile.values_.set(v, access.valid(v) ? tile.values_[v] : border);
  }
}

template <class X, class W, class T>
TILERY_KERNEL void load_with_edges(X& tile, const W& window, T border) {
  using Way = WindowAccess<X, W>;
  const Way access(window);
  if constexpr (Way::width > 1) {
    if (access.aligned() && (access.cuts_no_vector() || access.may_overhang()))
      return load_vectors(tile, access, border, false);
  }
  if constexpr (Way::width == 1 || !Way::promises_vectors) load_singly(tile, access, border, false);
}

template <class ThreadGroup, Spread P, class X, class W, class T>
TILERY_KERNEL void load_values(InRegisters<ThreadGroup, P> /*storage*/, X& tile, const W& window,
                               T border) {
  using Way = WindowAccess<X, W>;
  if constexpr (!Way::has_fast_path) {
    load_with_edges(tile, window, border);
  } else if (!window.interior()) {
    // The compiler would otherwise find the edges before the branch, for neighbouring loads too.
    auto words = bit_cast<Array<uint32, 2 * W::View::rank>>(window.origin);
    TILERY_UNROLL
    for (uint32& word : words.items) gpu::forget(word);
    load_with_edges(tile, W(window.view, bit_cast<Coordinate<W::View::rank>>(words)), border);
  } else if (const Way access(window); Way::width > 1 && access.aligned()) {
    load_vectors(tile, access, border, true);
  } else {
    load_singly(tile, access, border, true);
  }
}

template <class ThreadGroup, Spread P, class X, class W>
TILERY_KERNEL void store_values(InRegisters<ThreadGroup, P> /*storage*/, const X& tile,
                                const W& window) {
  using T = Element<X>;
  using Best = typename ThreadGroup::template Storage<typename X::Shape_, W::fastest>;
  constexpr int sector = 32;
  constexpr int reach = P.reach(W::fastest);
  // Writing parts of sectors costs more than a trip through shared memory, for all but small tiles.
  if constexpr (reach * sizeof(T) < sector && Best::spread.reach(W::fastest) > reach &&
                InRegisters<ThreadGroup, P>::values >= 4) {
    store_values(Best{}, moved_to<Best>(tile), window);
  } else if (InRegisters<ThreadGroup, P>::first_copy()) {
    using Way = WindowAccess<X, W>;
    const Way access(window);
    const bool aligned = access.aligned();
    TILERY_UNROLL
    for (int v = 0; v < InRegisters<ThreadGroup, P>::values; v += Way::width) {
      if (aligned && access.all_valid(v)) {
        access.at(v, [&](T* to) { write_vector<Way::width, Space::global>(tile.values_, v, to); });
      }
    }
    if (aligned && access.cuts_no_vector()) return;
    TILERY_UNROLL
    for (int first = 0; first < InRegisters<ThreadGroup, P>::values; first += Way::width) {
      if (!access.some_valid(first) || (aligned && access.all_valid(first))) continue;
      TILERY_UNROLL
      for (int v = first; v < first + Way::width; ++v) {
        if (access.valid(v)) access.at(v, [&](T* to) { *to = tile.values_[v]; });
      }
    }
  }
}

}  // namespace tilery::detail
