// Atomic updates of one element, in relaxed order. Each returns the value that was there before.
#pragma once

#include <tilery/core/convert.hpp>
#include <tilery/math/arithmetic.hpp>

namespace tilery::detail {

template <class T>
using AtomicWord = If<sizeof(T) == 8, unsigned long long, Bits<sizeof(T)>>;

/// Compares bits, so it tells -0.0 from 0.0 and can match a NaN.
struct CompareAndSwap {
  template <class T>
  TILERY_KERNEL T operator()(T* address, T expected, T desired) const {
    static_assert(sizeof(T) >= 2, "atomics need elements of 2, 4 or 8 bytes");
    using Word = AtomicWord<T>;
    auto* word = reinterpret_cast<Word*>(address);
    auto seen = bit_cast<Word>(expected);
#if defined(__CUDA_ARCH__)
    seen = atomicCAS(word, seen, bit_cast<Word>(desired));
#else
    __atomic_compare_exchange_n(word, &seen, bit_cast<Word>(desired), false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
#endif
    return bit_cast<T>(seen);
  }
};

struct Replace {};

/// Replaces the element by F(element, value): with one instruction where there is one, else by
/// retrying a compare-and-swap.
template <class F>
struct Update {
  template <class T>
  TILERY_KERNEL static T combined(T element, T value) {
    if constexpr (is_same<F, Replace>) {
      return value;
    } else {
      return convert<T>(F{}(convert<Widened<T>>(element), convert<Widened<T>>(value)));
    }
  }

  template <class T>
  TILERY_KERNEL T operator()(T* address, T value) const {
    using Word = AtomicWord<T>;
#if defined(__CUDA_ARCH__)
    using Native = If<is_signed_integer<T>, If<sizeof(T) == 8, long long, int>, Word>;
    constexpr bool wide_integer = is_integer<T> && sizeof(T) >= 4;
    if constexpr (is_same<F, fn::Add> && is_one_of<T, float, double>) {
      return atomicAdd(address, value);
    } else if constexpr (is_same<F, fn::Add> && wide_integer) {
      return atomicAdd(reinterpret_cast<Word*>(address), static_cast<Word>(value));
    } else if constexpr (is_same<F, fn::Maximum> && wide_integer) {
      return atomicMax(reinterpret_cast<Native*>(address), static_cast<Native>(value));
    } else if constexpr (is_same<F, fn::Minimum> && wide_integer) {
      return atomicMin(reinterpret_cast<Native*>(address), static_cast<Native>(value));
    } else
#endif
    {
      T expected{};
      while (true) {
        const T desired = combined(expected, value);
        const T seen = CompareAndSwap{}(address, expected, desired);
        if (bit_cast<Word>(seen) == bit_cast<Word>(expected)) return seen;
        expected = seen;
      }
    }
  }
};

}  // namespace tilery::detail
