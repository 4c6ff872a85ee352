// How a producer finds the sources of its pieces. A `Sweep` gives it one place in every pitch-th
// line of a tile. Each finder is made for that place, is told to `seek` the first of a `group` of
// lines, and is then asked for them in order, `batch` at a time in unrolled code.
#pragma once

#include <tilery/tile/cuda/staged_cursor.hpp>
#include <tilery/tile/cuda/thread_copy_ptx.hpp>
#include <tilery/tile/window.hpp>
#include <tilery/transform/separable.hpp>

namespace tilery::detail {

/// Neighbouring lanes take neighbouring pieces of `Bytes` along an axis: of a row or a column.
template <class W, class S, int Bytes, int Along = 1>
struct Sweep {
  using Window = W;
  using T = typename W::View::value_type;
  using Stored = Stage<T, S>;

  static constexpr int bytes = Bytes;
  static constexpr int along = Along;
  static constexpr int across = 1 - Along;
  static constexpr int width = Bytes / sizeof(T);
  static constexpr int lanes =
      Along == 0 ? gcd(Stored::rows, warp_size) : Stored::panels().width() / Bytes;
  static constexpr int length = S::extent(along);
  static constexpr int lines = S::extent(across);
  static constexpr int pitch = producer_threads / lanes;
  static constexpr int passes = ceil_power_of_two(divide_up(lines, pitch));

  TILERY_KERNEL static Point<2> point(int line, int place) {
    return Along == 1 ? Point<2>{{line, place}} : Point<2>{{place, line}};
  }

  TILERY_KERNEL static uint64 address(const W& window, uint64 offset) {
    return reinterpret_cast<uint64>(window.view.data_) + sizeof(T) * offset;
  }
};

/// A piece in a pad's border is not `present`.
struct PieceSource {
  uint64 address;
  bool present;
};

/// Finds pieces through a layout's strides.
template <class Way>
struct BySteps {
  static constexpr int group = least(Way::passes, 8);
  static constexpr int batch = group;

  const typename Way::Window& window;
  int place;
  uint64 address = 0;
  uint64 step = 0;

  TILERY_KERNEL void seek(int line) {
    address = Way::address(window, window.locate(Way::point(line, place)).offset);
    const int64 stride = window.view.addressing_.strides()[Way::Window::leading + Way::across];
    // Without this the stride's multiples for each size of piece would stay in registers.
    auto words = bit_cast<Array<uint32, 2>>(stride);
    gpu::forget(words[0]);
    step = bit_cast<uint64>(words) * (Way::pitch * sizeof(typename Way::T));
  }
  TILERY_KERNEL PieceSource next(int /*i*/) {
    address += step;
    return {address - step, true};
  }
};

/// Finds pieces through any chain. Each piece takes about a hundred instructions, so few are
/// unrolled.
template <class Way>
struct ByPieces {
  static constexpr int group = least(Way::passes, Way::bytes < 4 ? 2 : 1);
  static constexpr int batch = group;

  const typename Way::Window& window;
  int place;
  int first = 0;

  TILERY_KERNEL void seek(int line) { first = line; }
  [[nodiscard]] TILERY_KERNEL PieceSource next(int i) const {
    const Address at = window.locate(Way::point(first + i * Way::pitch, place));
    return {Way::address(window, at.offset), at.present};
  }
};

/// Finds pieces through a chain whose rows are contiguous in each panel. The lanes that share rows
/// each locate a different one, and pass its address to the others.
template <class Way>
struct ByRows {
  static constexpr int group = least(+Way::passes, +Way::lanes);
  static constexpr int batch = group;

  const typename Way::Window& window;
  int place;
  uint64 own = 0;  ///< The top bit, which no address has, marks a row in a pad's border.

  TILERY_KERNEL void seek(int line) {
    const Address at = window.locate({{line + lane() * Way::pitch, place - lane() * Way::width}});
    own = Way::address(window, at.offset) | (at.present ? 0 : uint64{1} << 63);
  }
  [[nodiscard]] TILERY_KERNEL PieceSource next(int i) const {
    const uint64 row = gpu::read_in_group<Way::lanes>(own, i);
    return {row + lane() * Way::bytes, static_cast<int64>(row) >= 0};
  }
  [[nodiscard]] TILERY_KERNEL int lane() const {
    return static_cast<int>(static_cast<uint32>(place) / Way::width % Way::lanes);
  }
};

/// Whether the low 32 bits of a coordinate decide each of a separable chain's guards.
template <class Map>
TILERY_KERNEL bool has_short_guards(const Map& map) {
  const auto found = rules::probe(map, {});
  int64 bits = 0;
  TILERY_UNROLL
  for (int g = 0; g < found.count; ++g) bits |= found.guards[g].reach;
  return bits >> 31 == 0;
}

/// Finds pieces through a separable chain with short guards: a lane adds its own column's terms to
/// those of a row, which each of the group's lanes has found for another.
template <class Way>
struct ByTerms {
  static constexpr int group = least(least(+Way::passes, +Way::lanes), +warp_size);
  /// Only loads that block need many in flight.
  static constexpr int batch = least(+group, Way::bytes < 4 ? 8 : 4);
  static constexpr int last = Way::Window::View::rank - 1;

  const typename Way::Window& window;
  int place;
  using Probe = decltype(rules::probe(window.view.addressing_.map, {}));
  Probe column = column_terms();
  Probe row{};

  TILERY_KERNEL void seek(int line) {
    const auto lane = static_cast<int>(static_cast<uint32>(place) / Way::width % group);
    auto at = window.coordinate({{line + lane * Way::pitch, 0}});
    at[last] = 0;
    row = rules::probe(window.view.addressing_.map, at);
    row.offset = static_cast<int64>(Way::address(window, row.offset));
  }
  [[nodiscard]] TILERY_KERNEL PieceSource next(int i) const {
    bool present = true;
    TILERY_UNROLL
    for (int g = 0; g < Probe::count; ++g) {
      const uint32 at = gpu::read_in_group<group>(static_cast<uint32>(row.guards[g].at), i) +
                        static_cast<uint32>(column.guards[g].at);
      present &= at < static_cast<uint32>(column.guards[g].length);
    }
    const uint64 start = gpu::read_in_group<group>(static_cast<uint64>(row.offset), i);
    return {start + sizeof(typename Way::T) * column.offset, present};
  }

  [[nodiscard]] TILERY_KERNEL Probe column_terms() const {
    Coordinate<last + 1> at{};
    const Probe corner = rules::probe(window.view.addressing_.map, at);
    at[last] = window.coordinate({{0, place}})[last];
    Probe terms = rules::probe(window.view.addressing_.map, at);
    terms.offset = wrapping_subtract(terms.offset, corner.offset);
    TILERY_UNROLL
    for (int g = 0; g < Probe::count; ++g) {
      terms.guards[g].at = wrapping_subtract(terms.guards[g].at, corner.guards[g].at);
    }
    return terms;
  }
};

}  // namespace tilery::detail
