// Integer operations that read their operands' bits as unsigned, whatever the type's own sign, and
// the upper half of a product. Like those of arithmetic.hpp, they are defined for every input.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/fast_divide.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/arithmetic.hpp>

namespace tilery::detail::fn {

/// Applies F to the operands' bits as unsigned integers of the same width.
template <class F>
struct AsUnsigned {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    using Unsigned = Bits<sizeof(T)>;
    return static_cast<T>(F{}(static_cast<Unsigned>(a), static_cast<Unsigned>(b)));
  }
};

/// The upper half of the product that has twice the operands' width.
struct MultiplyHigh {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    if constexpr (sizeof(T) < 8) {
      using Wide = If<is_signed_integer<T>, int64, uint64>;
      return static_cast<T>(Wide{a} * Wide{b} >> 8 * sizeof(T));
    } else {
      // Read as unsigned, a negative factor is 2^64 too large, which adds the other to this half.
      const auto x = static_cast<uint64>(a);
      const auto y = static_cast<uint64>(b);
      const uint64 excess = (is_negative(a) ? y : 0) + (is_negative(b) ? x : 0);
      return static_cast<T>(multiply_high(x, y) - excess);
    }
  }
};

using ShiftRightLogical = AsUnsigned<ShiftRight>;
using MultiplyHighUnsigned = AsUnsigned<MultiplyHigh>;
using DivideUnsigned = AsUnsigned<Truncdiv>;
using RemainderUnsigned = AsUnsigned<Modulo>;

}  // namespace tilery::detail::fn
