// Random numbers that depend only on a seed and a counter, and so not on the device, the tiling or
// the order of the blocks.
#pragma once

#include <tilery/math/philox.hpp>
#include <tilery/tile/promotion.hpp>

namespace tilery {
namespace detail {

struct Philox {
  TILERY_KERNEL Tuple<uint32, uint32, uint32, uint32> operator()(uint64 seed,
                                                                 uint64 counter) const {
    const Array<uint32, 4> words = philox_words(seed, counter);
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
