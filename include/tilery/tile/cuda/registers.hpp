// One thread's values of a tile. Narrow elements stay packed in 32-bit words, as they were loaded.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/array.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/core/traits.hpp>

namespace tilery::detail {

/// Every index must be a constant once loops are unrolled, or the array moves to local memory.
template <class T, int N, bool Packed = (sizeof(T) < 4 && (is_integer<T> || is_narrow_float<T>))>
struct Registers {
  static constexpr int count = N;
  static constexpr bool packed = false;
  T items[N];

  TILERY_KERNEL T operator[](int i) const { return items[i]; }
  TILERY_KERNEL void set(int i, const T& value) { items[i] = value; }
};

template <class T, int N>
struct Registers<T, N, true> {
  static constexpr int count = N;
  static constexpr bool packed = true;
  static constexpr int per_word = 4 / sizeof(T);
  static constexpr int bits = 8 * sizeof(T);
  uint32 words[(N + per_word - 1) / per_word] = {};

  TILERY_KERNEL T operator[](int i) const {
    return bit_cast<T>(static_cast<Bits<sizeof(T)>>(words[i / per_word] >> (i % per_word * bits)));
  }
  TILERY_KERNEL void set(int i, T value) {
    const int shift = i % per_word * bits;
    uint32& word = words[i / per_word];
    word = (word & ~(((1U << bits) - 1) << shift)) |
           (uint32{bit_cast<Bits<sizeof(T)>>(value)} << shift);
  }
};

/// A value padded to whole words.
template <class T>
struct alignas(alignof(T) < 4 ? 4 : alignof(T)) Padded {
  T value;
};
template <class T>
using WordsOf = Array<uint32, sizeof(Padded<T>) / 4>;

/// Applies `f`, such as a shuffle, to each 32-bit word of a value.
template <class T, class F>
TILERY_KERNEL T map_words(const T& value, const F& f) {
  auto words = bit_cast<WordsOf<T>>(Padded<T>{value});
  TILERY_UNROLL
  for (uint32& word : words.items) word = f(word);
  return bit_cast<Padded<T>>(words).value;
}

/// The most elements, a power of two dividing `run`, that one access can move.
template <class T>
TILERY_KERNEL constexpr int access_width(int run) {
  if (!is_power_of_two(sizeof(T)) || sizeof(T) >= 16 || alignof(T) != sizeof(T)) return 1;
  const int width = gcd<int>(run, 16 / sizeof(T));
  return width * sizeof(T) >= 4 && !is_same<T, bool> ? width : 1;
}

template <int Bytes>
struct alignas(Bytes) Words {
  uint32 word[Bytes / 4];
};

enum class Space : uint8 { global, shared, generic };

#if defined(__CUDA_ARCH__)
template <int Bytes>
TILERY_KERNEL Words<Bytes> read_words(const void* from) {
  using Vector = If<Bytes == 16, uint4, If<Bytes == 8, uint2, uint32>>;
  const auto vector = *static_cast<const Vector*>(__builtin_assume_aligned(from, Bytes));
  return bit_cast<Words<Bytes>>(vector);
}

/// This is written in PTX, because NVVM often splits a vector store that is written in C++ into
/// words.
template <Space Where, int Bytes>
TILERY_KERNEL void write_words(void* to, Words<Bytes> words) {
  const uint32* w = words.word;
#define TILERY_DETAIL_STORE(space, address)                                                        \
  if constexpr (Bytes == 16) {                                                                     \
    asm volatile("st" space ".v4.b32 [%0], {%1, %2, %3, %4};" ::address, "r"(w[0]), "r"(w[1]),     \
                 "r"(w[2]), "r"(w[3])                                                              \
                 : "memory");                                                                      \
  } else if constexpr (Bytes == 8) {                                                               \
    asm volatile("st" space ".v2.b32 [%0], {%1, %2};" ::address, "r"(w[0]), "r"(w[1]) : "memory"); \
  } else {                                                                                         \
    asm volatile("st" space ".b32 [%0], %1;" ::address, "r"(w[0]) : "memory");                     \
  }
  if constexpr (Where == Space::global) {
    TILERY_DETAIL_STORE(".global", "l"(__cvta_generic_to_global(to)))
  } else if constexpr (Where == Space::shared) {
    TILERY_DETAIL_STORE(".shared", "r"(static_cast<uint32>(__cvta_generic_to_shared(to))))
  } else {
    TILERY_DETAIL_STORE("", "l"(to))
  }
#undef TILERY_DETAIL_STORE
}
#else
// The emulator checks what the hardware would.
template <int Bytes>
Words<Bytes> read_words(const void* from) {
  require(reinterpret_cast<uint64>(from) % Bytes == 0, "a vector load is misaligned");
  Words<Bytes> words;
  __builtin_memcpy(&words, from, Bytes);
  return words;
}
template <Space Where, int Bytes>
void write_words(void* to, Words<Bytes> words) {
  require(reinterpret_cast<uint64>(to) % Bytes == 0, "a vector store is misaligned");
  __builtin_memcpy(to, &words, Bytes);
}
#endif

/// Values [first, first + Width) in one access.
template <int Width, class T, int N, bool Packed>
TILERY_KERNEL void read_vector(Registers<T, N, Packed>& values, int first, const T* from) {
  if constexpr (Width == 1) {
    values.set(first, *from);
  } else {
    constexpr int bytes = Width * sizeof(T);
    const Words<bytes> vector = read_words<bytes>(from);
    if constexpr (Packed) {
      TILERY_UNROLL
      for (int i = 0; i < bytes / 4; ++i) values.words[first * sizeof(T) / 4 + i] = vector.word[i];
    } else {
      const auto elements = bit_cast<Array<T, Width>>(vector);
      TILERY_UNROLL
      for (int i = 0; i < Width; ++i) values.set(first + i, elements[i]);
    }
  }
}

template <int Width, Space Where, class T, int N, bool Packed>
TILERY_KERNEL void write_vector(const Registers<T, N, Packed>& values, int first, T* to) {
  if constexpr (Width == 1) {
    *to = values[first];
  } else {
    constexpr int bytes = Width * sizeof(T);
    Words<bytes> vector;
    if constexpr (Packed) {
      TILERY_UNROLL
      for (int i = 0; i < bytes / 4; ++i) vector.word[i] = values.words[first * sizeof(T) / 4 + i];
    } else {
      Array<T, Width> elements;
      TILERY_UNROLL
      for (int i = 0; i < Width; ++i) elements[i] = values[first + i];
      vector = bit_cast<Words<bytes>>(elements);
    }
    write_words<Where>(to, vector);
  }
}

}  // namespace tilery::detail
