// Random numbers that depend only on a seed and a counter, and so not on the device, the tiling or
// the order of the blocks.
#pragma once

#include <tilery/tile/promotion.hpp>

namespace tilery {
namespace detail {

/// Philox4x32-10, whose key is the seed, and whose counter's upper two words are zero.
struct Philox {
  TILERY_KERNEL Tuple<uint32, uint32, uint32, uint32> operator()(uint64 seed,
                                                                 uint64 counter) const {
    uint32 keys[] = {static_cast<uint32>(seed), static_cast<uint32>(seed >> 32)};
    Array<uint32, 4> words{
        {static_cast<uint32>(counter), static_cast<uint32>(counter >> 32), 0, 0}};
    TILERY_UNROLL
    for (int round = 0; round < 10; ++round) {
      const uint64 first = uint64{0xd2511f53} * words[0];
      const uint64 second = uint64{0xcd9e8d57} * words[2];
      words = {{static_cast<uint32>(second >> 32) ^ words[1] ^ keys[0], static_cast<uint32>(second),
                static_cast<uint32>(first >> 32) ^ words[3] ^ keys[1], static_cast<uint32>(first)}};
      keys[0] += 0x9e3779b9;
      keys[1] += 0xbb67ae85;
    }
    return tilery::make_tuple(words[0], words[1], words[2], words[3]);
  }
};

struct Uniform {
  TILERY_KERNEL float operator()(uint32 bits) const {
    return static_cast<float>(bits >> 8) * 0x1p-24F;
  }
};

}  // namespace detail

/// A Tuple of four independent uint32 for each counter: four tiles, or four scalars.
template <class Seed, class Counter>
  requires(detail::Integer<detail::Element<Seed>> && detail::Integer<detail::Element<Counter>>)
TILERY_KERNEL auto philox(const Seed& seed, const Counter& counter) {
  if constexpr (detail::Operands<Seed, Counter>) {
    return detail::unzip(detail::map_zipped(detail::Philox{}, detail::as<uint64>(seed),
                                            detail::as<uint64>(counter)));
  } else {
    return detail::Philox{}(seed, counter);
  }
}

/// A float from 0 to under 1, made of the upper 24 of these random bits.
template <detail::Numbers X>
TILERY_KERNEL auto uniform(const X& bits) {
  static_assert(detail::is_same<detail::Element<X>, uint32>,
                "uniform takes uint32 bits, as philox gives");
  return detail::apply_as<uint32>(detail::Uniform{}, bits);
}

}  // namespace tilery
