// The operands of an mma in shared memory, as threads read them. A place in one is (outer, k), with
// `outer` along M or N. An operand lies `across` if K is not its contiguous axis.
//
// from(outer, k) takes a thread's own place, and returns a function from constant steps to
// addresses.
#pragma once

#include <tilery/tile/cuda/staged_cursor.hpp>

namespace tilery::detail {

/// Whether adding up a spread's digits along an axis never carries, modulo a power of two.
TILERY_KERNEL constexpr bool adds_without_carry(const Spread& spread, int axis, int modulus) {
  int taken = 0;
  for (const Digit& digit : spread) {
    int bits = 0;
    for (int i = 0; i < digit.extent && digit.axis == axis; ++i) bits |= i * digit.stride % modulus;
    if ((taken & bits) != 0) return false;
    taken |= bits;
  }
  return true;
}

/// A staged tile whose axis `Inner` is K, for an accumulator in `Storage`.
template <class X, int Inner, class Storage>
class StagedOperand {
  using T = Element<X>;
  using Stored = typename X::Stage_;

 public:
  static constexpr bool across = (Inner == 1) == X::transposed_;

  TILERY_KERNEL explicit StagedOperand(const X& x) : data_(x.data_) {
    x.ring_->read_by_threads = true;
  }

  [[nodiscard]] TILERY_KERNEL auto from(int outer, int k) const {
    return [data = data_, row = across ? k : outer, column = across ? outer : k](
               int outer_step, int k_step) -> const T* {
      const int row_step = across ? k_step : outer_step;
      const int column_step = across ? outer_step : k_step;
      if constexpr (linear) {
        return StagedCursor<T, Stored>(data, row, column).at(row_step, column_step);
      } else {
        return Stored::at(data, row + row_step, column + column_step);
      }
    };
  }

 private:
  /// The swizzle repeats every eight rows, and in every panel that has so many.
  static constexpr bool linear =
      Stored::rows % 8 == 0 &&
      adds_without_carry(Storage::spread, 1 - Inner,
                         across ? Stored::panels().width() / sizeof(T) : 8);

  uint8* data_;
};

/// The rows from `first` on of an operand that has been written to scratch memory, K slowest.
template <class T, int Pitch>
struct ScratchOperand {
  static constexpr bool across = true;

  const T* data;
  int first;

  [[nodiscard]] TILERY_KERNEL auto from(int outer, int k) const {
    return [own = data + (k - first) * Pitch + outer](int outer_step, int k_step) {
      return own + k_step * Pitch + outer_step;
    };
  }
};

}  // namespace tilery::detail
