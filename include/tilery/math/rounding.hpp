// Arithmetic with a chosen rounding, and optionally without subnormals. Both back ends give the
// same bits (but for a NaN's), and no compiler may fuse one of these with its neighbours.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/math/elementary.hpp>

#if TILERY_HOSTED
#include <cfenv>
#endif

namespace tilery::detail {

enum class Rounding : uint8 { nearest_even, toward_zero, down, up };

namespace fn {

#if defined(__CUDA_ARCH__)
#define TILERY_DETAIL_MODES(intrinsic)                          \
  (Mode == Rounding::nearest_even  ? intrinsic##_rn(x, more...) \
   : Mode == Rounding::toward_zero ? intrinsic##_rz(x, more...) \
   : Mode == Rounding::down        ? intrinsic##_rd(x, more...) \
                                   : intrinsic##_ru(x, more...))
#define TILERY_DETAIL_ROW(Function, for_float, for_double)             \
  template <Rounding Mode, class T, class... More>                     \
  __device__ __forceinline__ T directed(Function, T x, More... more) { \
    if constexpr (is_same<T, float>) {                                 \
      return TILERY_DETAIL_MODES(for_float);                           \
    } else {                                                           \
      return TILERY_DETAIL_MODES(for_double);                          \
    }                                                                  \
  }
TILERY_DETAIL_ROW(Add, __fadd, __dadd)
TILERY_DETAIL_ROW(Sub, __fsub, __dsub)
TILERY_DETAIL_ROW(Mul, __fmul, __dmul)
TILERY_DETAIL_ROW(Div, __fdiv, __ddiv)
TILERY_DETAIL_ROW(Fma, __fmaf, __fma)
TILERY_DETAIL_ROW(Sqrt, __fsqrt, __dsqrt)
#undef TILERY_DETAIL_ROW
#undef TILERY_DETAIL_MODES
#else
/// Compilers assume that rounding never changes. They cannot fold or move what passes through this.
template <class T>
T pinned(T x) {
  const volatile T kept = x;
  return kept;
}

template <Rounding Mode, class F, class T, class... More>
T directed(F f, T x, More... more) {
  if constexpr (Mode == Rounding::nearest_even) {
    return pinned(f(pinned(x), pinned(more)...));
  } else {
    const int usual = std::fegetround();
    std::fesetround(Mode == Rounding::toward_zero ? FE_TOWARDZERO
                    : Mode == Rounding::down      ? FE_DOWNWARD
                                                  : FE_UPWARD);
    const T result = directed<Rounding::nearest_even>(f, x, more...);
    std::fesetround(usual);
    return result;
  }
}
#endif

/// F is Add, Sub, Mul, Div, Fma or Sqrt. With Flush, subnormal operands and a result that is
/// subnormal after rounding become zeros of the same sign. Processors disagree on whether their own
/// flushing looks before or after rounding, so it is not left to them.
template <class F, Rounding Mode, bool Flush>
struct Rounded {
  template <class T, class... More>
  TILERY_KERNEL T operator()(T x, More... more) const {
    static_assert(is_one_of<T, float, double>, "rounding options need float or double operands");
    return flushed(directed<Mode>(F{}, flushed(x), flushed(more)...));
  }

 private:
  template <class T>
  TILERY_KERNEL static T flushed(T x) {
    constexpr auto least_normal = static_cast<T>(is_same<T, float> ? 0x1p-126 : 0x1p-1022);
    return Flush && Abs{}(x) < least_normal ? Lanes<T>::copysign(T{0}, x) : x;
  }
};

/// F with its usual rounding, which no compiler contracts into an FMA. See tile/fence.hpp.
template <class F>
using Unfused = Rounded<F, Rounding::nearest_even, false>;

}  // namespace fn
}  // namespace tilery::detail
