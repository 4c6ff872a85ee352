// Philox4x32-10, the generator behind all of tilery's random numbers.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>

namespace tilery::detail {

/// The key is the seed, and the counter's upper two words are zero.
TILERY_KERNEL Array<uint32, 4> philox_words(uint64 seed, uint64 counter) {
  uint32 keys[] = {static_cast<uint32>(seed), static_cast<uint32>(seed >> 32)};
  Array<uint32, 4> words{{static_cast<uint32>(counter), static_cast<uint32>(counter >> 32), 0, 0}};
  TILERY_UNROLL
  for (int round = 0; round < 10; ++round) {
    const uint64 first = uint64{0xd2511f53} * words[0];
    const uint64 second = uint64{0xcd9e8d57} * words[2];
    words = {{static_cast<uint32>(second >> 32) ^ words[1] ^ keys[0], static_cast<uint32>(second),
              static_cast<uint32>(first >> 32) ^ words[3] ^ keys[1], static_cast<uint32>(first)}};
    keys[0] += 0x9e3779b9;
    keys[1] += 0xbb67ae85;
  }
  return words;
}

namespace fn {

/// Word `index % 4` of the counter `index / 4`. Where a GPU's compiler sees that four indices share
/// a counter, it runs the rounds once for them all.
struct PhiloxWord {
  template <class T>
  TILERY_KERNEL T operator()(T seed, T index) const {
    const Array<uint32, 4> words =
        philox_words(static_cast<uint64>(seed), static_cast<uint64>(index) >> 2);
    const bool odd = (index & 1) != 0;
    const uint32 low = odd ? words[1] : words[0];
    const uint32 high = odd ? words[3] : words[2];
    return static_cast<T>((index & 2) != 0 ? high : low);
  }
};

}  // namespace fn
}  // namespace tilery::detail
