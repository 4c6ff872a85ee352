// Moving elements between threads in general: through scratch memory, a round at a time.
#pragma once

#include <tilery/tile/cuda/storage.hpp>
#include <tilery/tile/piece.hpp>

namespace tilery::detail {

/// Permutes the 16-byte chunks of each 128-byte line by a hash of the line's number. Any three
/// consecutive address bits change the hash in all eight ways, so a walk with any power-of-two
/// stride meets every bank. It is linear: scramble(a ^ b) == scramble(a) ^ scramble(b).
TILERY_KERNEL constexpr uint32 scramble(uint32 byte) {
  return byte ^ (((byte >> 3) ^ (byte >> 6) ^ (byte >> 9)) & 0x70);
}

/// How this thread's values of a Piece meet the buffer.
template <class Part>
class PieceAccess {
  using X = typename Part::Tile;
  using Storage = typename X::Storage_;
  using T = Element<X>;

  TILERY_KERNEL static constexpr int neighbours() {
    int run = 1;
    int step = Part::step;
    for (int a = 0; a < X::rank; ++a) {
      const int pitch = nth(typename Part::Pitches{}, a);
      if (X::extent(a) == 1) continue;
      if (pitch == 1) run = gcd(Storage::spread.run(a), X::extent(a));
      if (pitch > 1) step = gcd(step, pitch);
    }
    return gcd(run, step);
  }

  /// The greatest offset of any thread's value 0.
  TILERY_KERNEL static constexpr int farthest() {
    int offset = 0;
    for (const Digit& digit : Storage::spread) {
      if (digit.unit == Unit::value || digit.axis == no_axis) continue;
      offset += (digit.extent - 1) * digit.stride * nth(typename Part::Pitches{}, digit.axis);
    }
    return offset;
  }

  TILERY_KERNEL static constexpr bool has_binary_offsets() {
    bool holds = is_power_of_two(sizeof(T));
    for (int a = 0; a < X::rank; ++a) {
      holds = holds && is_power_of_two(X::extent(a)) && Storage::spread.cover(a) == X::extent(a);
    }
    return holds;
  }

  static constexpr int farthest_ = farthest();

 public:
  static constexpr int width = access_width<T>(neighbours());
  /// Whether a thread's offset and a value's have no bit in common.
  static constexpr bool binary = has_binary_offsets();

  /// Calls f(v, address) for each vector that lies in elements [first, first + count).
  template <bool Scrambled, class F>
  TILERY_KERNEL static void each(const Part& part, T* buffer, int first, int count, const F& f) {
    const ThreadCoordOf<X> coord;
    const int own = part.start + Part::offset(coord.origin);
    TILERY_UNROLL
    for (int v = 0; v < Storage::values; v += width) {
      const int step = Part::offset(coord.step(v));
      if (part.start + step + farthest_ < first || part.start + step >= first + count) continue;
      const auto at = static_cast<uint32>(own + step - first);
      if (at >= static_cast<uint32>(count) || !coord.exists(v)) continue;
      if constexpr (Scrambled) {
        const uint32 byte = scramble(own % static_cast<uint32>(count) * sizeof(T)) ^
                            scramble(step % static_cast<uint32>(count) * sizeof(T));
        f(v, reinterpret_cast<T*>(reinterpret_cast<uint8*>(buffer) + byte));
      } else {
        f(v, buffer + at);
      }
    }
  }
};

/// Writes the part of a piece that lies in [first, first + count) to the buffer of every block.
template <bool Scrambled, bool Remote, class Part, class T>
TILERY_KERNEL void publish(const Part& part, T* buffer, int first, int count) {
  using Storage = typename Part::Tile::Storage_;
  if (Remote ? !Storage::first_copy() : !Storage::first_in_block()) return;
  TILERY_NO_UNROLL
  for (int b = 0; b < (Remote ? Storage::ThreadGroup::cluster : 1); ++b) {
    T* target = buffer;
    if constexpr (Remote) target = static_cast<T*>(gpu::in_block(buffer, b));
    PieceAccess<Part>::template each<Scrambled>(part, target, first, count, [&](int v, T* to) {
      write_vector<PieceAccess<Part>::width, Remote ? Space::generic : Space::shared>(
          part.tile.values_, v, to);
    });
  }
}

template <int Threads, int Cluster, int Vector, int Width, bool Pipelined, bool Fenced, int Teams,
          int64 Size, class Target, class... Sources>
TILERY_KERNEL void rearrange_values(
    GpuThreadGroup<Threads, Cluster, Vector, Width, Pipelined, Fenced, Teams> group,
    Int<Size> /*size*/, const Target& target, const Sources&... sources) {
  using T = Element<typename Target::Tile>;
  constexpr int round = least<int>(Size, max_scratch / sizeof(T));
  constexpr bool scrambled =
      is_power_of_two(Size) && PieceAccess<Target>::binary && (PieceAccess<Sources>::binary && ...);
  constexpr bool remote = Cluster > 1;
  T* const buffer = scratch<T, round>();
  gpu::note<gpu::Note::move, Size * sizeof(T)>();
  target.tile.values_ = {};
  TILERY_UNROLL
  for (int first = 0; first < Size; first += round) {
    group.wait();
    (publish<scrambled, remote>(sources, buffer, first, round), ...);
    group.wait();
    PieceAccess<Target>::template each<scrambled>(
        target, buffer, first, round, [&](int v, T* from) {
          read_vector<PieceAccess<Target>::width>(target.tile.values_, v,
                                                  static_cast<const T*>(from));
        });
  }
}

/// Strides under which a spread's runs are contiguous, so that it reads whole vectors.
TILERY_KERNEL constexpr Ints pitches_for(const Spread& spread, const Ints& extents) {
  int fastest = extents.count - 1;
  for (int a = 0; a < extents.count; ++a) {
    if (spread.reach(a) > spread.reach(fastest)) fastest = a;
  }
  Ints pitches = pitches_of(replaced(extents, fastest, 1));
  for (int a = 0; a < extents.count; ++a)
    pitches[a] = a == fastest ? 1 : pitches[a] * extents[fastest];
  return pitches;
}

/// The same tile under another spread. Each element comes from its first copy.
template <class ThreadGroup, Spread P, class Result, class X>
TILERY_KERNEL void move_values(InRegisters<ThreadGroup, P> /*storage*/, Result& result,
                               const X& tile) {
  using S = typename X::Shape_;
  using Pitches = Lift<Sequence, pitches_for(P, ints_of(S{}))>;
  rearrange_values(ThreadGroup{}, Int<S::size>{}, piece<0>(result, Pitches{}, 0),
                   piece<0>(tile, Pitches{}, 0));
}

/// Gives every copy of an element the value of the first.
template <class ThreadGroup, Spread P, class X>
TILERY_KERNEL void share_values(InRegisters<ThreadGroup, P> storage, X& tile) {
  if constexpr (P.on(no_axis) != 0) {
    const X firsts = tile;
    move_values(storage, tile, firsts);
  }
}

}  // namespace tilery::detail
