// The keys that the sort family orders on both devices. A key is an element's rank and then its
// position, so no two are equal, and any way to sort them is stable.
#pragma once

#include <tilery/tile.hpp>

namespace tilery::kernels {

/// The types that hold an element of up to four bytes, or of eight.
template <bool IsWide>
struct Holders {
  using Rank = uint32;
  using Real = float;
};
template <>
struct Holders<true> {
  using Rank = uint64;
  using Real = double;
};

/// Unsigned integers in the order of T's values, where NaN is the greatest and the zeros are equal.
template <class T>
struct Ranking {
  using Rank = typename Holders<sizeof(T) == 8>::Rank;
  using Real = typename Holders<sizeof(T) == 8>::Real;
  static constexpr bool is_real = !requires(T x) { x % 2; };
  static constexpr Rank top_bit = Rank{1} << (8 * sizeof(Rank) - 1);

  Rank flip = 0;  ///< All ones for a descending order.

  /// It moves negative integers below the others.
  TILERY_KERNEL static constexpr Rank bias() { return static_cast<T>(-1) < T{1} ? top_bit : 0; }

  [[nodiscard]] TILERY_KERNEL Rank rank(T value) const {
    if constexpr (is_real) {
      const Real x = cast<Real>(value);
      const auto bits = bitcast<Rank>(x);
      return (x != x ? ~Rank{0} : x < 0 ? ~bits : bits | top_bit) ^ flip;
    } else {
      return static_cast<Rank>(value) ^ bias() ^ flip;
    }
  }

  /// Whether `value` gives the element back bit for bit. Zeros and NaNs have lost their signs.
  [[nodiscard]] TILERY_KERNEL bool is_exact(Rank rank) const {
    return !is_real || ((rank ^ flip) != top_bit && (rank ^ flip) != ~Rank{0});
  }

  [[nodiscard]] TILERY_KERNEL T value(Rank rank) const {
    rank ^= flip;
    if constexpr (is_real) {
      return cast<T>(bitcast<Real>(rank >= top_bit ? rank ^ top_bit : ~rank));
    } else {
      return static_cast<T>(rank ^ bias());
    }
  }
};

/// A rank of 32 bits and a position of 30, in one word. That is also a finite positive double of
/// the same order, which a GPU with fast doubles compares in one instruction, on an idle unit.
template <bool AsDouble = false>
struct PackedKey {
  using Rank = uint32;
  using Position = int32;
  static constexpr int position_bits = 30;
  static constexpr Position nowhere = (1 << position_bits) - 1;

  uint64 bits;

  TILERY_KERNEL static PackedKey of(Rank rank, Position position) {
    return {uint64{rank} << position_bits | static_cast<uint32>(position)};
  }
  /// It comes after every element's.
  TILERY_KERNEL static PackedKey last() { return of(~Rank{0}, nowhere); }
  [[nodiscard]] TILERY_KERNEL Rank rank() const { return static_cast<Rank>(bits >> position_bits); }
  [[nodiscard]] TILERY_KERNEL Position position() const {
    return static_cast<Position>(bits & nowhere);
  }

  TILERY_KERNEL friend bool operator<(PackedKey a, PackedKey b) {
    if constexpr (AsDouble) return bitcast<double>(a.bits) < bitcast<double>(b.bits);
    return a.bits < b.bits;
  }
};

/// For any rank and position.
struct WideKey {
  using Rank = uint64;
  using Position = int64;
  static constexpr Position nowhere = Position{1} << 62;

  Rank high;
  Position low;

  TILERY_KERNEL static WideKey of(Rank rank, Position position) { return {rank, position}; }
  TILERY_KERNEL static WideKey last() { return {~Rank{0}, nowhere}; }
  [[nodiscard]] TILERY_KERNEL Rank rank() const { return high; }
  [[nodiscard]] TILERY_KERNEL Position position() const { return low; }

  TILERY_KERNEL friend bool operator<(WideKey a, WideKey b) {
    return a.high < b.high || (a.high == b.high && a.low < b.low);
  }
};

}  // namespace tilery::kernels
