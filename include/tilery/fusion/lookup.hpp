// Lookups: each element reads a table at an index that its own scalar function works out.
#pragma once

#include <tilery/core/convert.hpp>
#include <tilery/core/limits.hpp>
#include <tilery/tile/cuda/registers.hpp>

namespace tilery::detail::kernels {

/// A place in a table's first entry, as a lane of a vector. Neighbours that have the same index
/// then make the same load, and the compiler keeps one of them.
template <class T, int Width>
struct Entry {
  const T* vector;
  int lane;

  TILERY_KERNEL T at(int64 offset) const {
    if constexpr (Width == 1) {
      return vector[offset];
    } else {
      Words<16> words = read_words<16>(vector + offset);
#if defined(__CUDA_ARCH__)
      // Or each load would first be narrowed to its own lane.
      asm("" : "+r"(words.word[0]), "+r"(words.word[1]), "+r"(words.word[2]), "+r"(words.word[3]));
#endif
      return bit_cast<Array<T, Width>>(words)[lane];
    }
  }
};

/// NaN, or for integers 0, if the index is outside. It reads even then, since loads under branches
/// would not be merged.
template <class T, class Stored, int Width>
TILERY_KERNEL T look_up(Entry<Stored, Width> entry, int64 index, int64 extent, int64 stride) {
  const bool inside = static_cast<uint64>(index) < static_cast<uint64>(extent);
  const T value = convert<T>(entry.at((inside ? index : 0) * stride));
  if constexpr (is_float<T>) return inside ? value : quiet_nan<T>();
  return inside ? value : T{};
}

}  // namespace tilery::detail::kernels
