// What attention makes of the products of its queries and keys, and which probabilities it drops.
#pragma once

#include <tilery/kernels/attention_order.hpp>

namespace tilery::kernels {

/// A soft cap. With `Fast`, tanh is one instruction, and has 11 bits.
template <class T, bool Fast>
struct SoftCap {
  T limit;

  TILERY_KERNEL auto tanh(const auto& x) const {
    if constexpr (Fast) {
      return ty::approx::tanh(x);
    } else {
      return ty::tanh(x);
    }
  }
};

/// Logits are cap(scale * product) + bias, where `bias` is a view of (batch, heads, rows, columns).
/// They are kept times log2(e), which makes an exponential one instruction. With a bias they are
/// not, since a mask of the dtype's least value would then overflow.
template <class T, class Cap = Absent, class Bias = Absent>
struct Scores {
  using Sum = T;
  static constexpr bool is_capped = is_given<Cap>;
  static constexpr bool is_natural = is_given<Bias>;

  T scale;
  Cap cap = {};
  Bias bias = {};

  /// A logit's units in one natural unit.
  TILERY_KERNEL static constexpr T unit() {
    return static_cast<T>(is_natural ? 1 : 1.442695040888963407);
  }

  TILERY_KERNEL static auto exp(const auto& x) {
    if constexpr (is_natural) {
      return ty::approx::exp(x);
    } else {
      return ty::approx::exp2(x);
    }
  }

  /// The first step, which `slope` needs as well as `logits`.
  TILERY_KERNEL auto squash(const auto& products) const {
    if constexpr (is_capped) {
      return cap.tanh(products * (scale / cap.limit));
    } else {
      return products;
    }
  }

  TILERY_KERNEL auto logits([[maybe_unused]] const auto& block, const auto& squashed,
                            [[maybe_unused]] const Assignment& at,
                            [[maybe_unused]] Stop stop) const {
    auto x = squashed * factor();
    if constexpr (is_given<Bias>) {
      if (stop.partial) {
        x += ty::cast<T>(block.load(bias, ty::like(x), at.batch, at.head, at.tile,
                                    stop.start / x.extent(1), ty::outside(0)));
      }
    }
    return x;
  }

  /// exp(logits - lse), for an `lse` in the logits' units. A bias can make that so large that its
  /// rounding matters, so residual() gives what was rounded off.
  TILERY_KERNEL auto probabilities(const auto& block, const auto& squashed, const Assignment& at,
                                   Stop stop, const auto& lse,
                                   [[maybe_unused]] const auto& residual) const {
    if constexpr (is_natural) {
      return exp(logits(block, squashed, at, stop) - lse - residual());
    } else {
      return exp(ty::fma(squashed, factor(), -lse));
    }
  }

  /// `weights` times the derivative of the cap.
  TILERY_KERNEL auto slope([[maybe_unused]] const auto& squashed, const auto& weights) const {
    if constexpr (is_capped) {
      return weights * ty::fma(squashed, -squashed, T{1});
    } else {
      return weights;
    }
  }

  [[nodiscard]] TILERY_KERNEL T factor() const {
    if constexpr (is_capped) {
      return cap.limit * unit();
    } else {
      return scale * unit();
    }
  }
};
template <class T, class Cap, class Bias>
Scores(T, Cap, Bias) -> Scores<T, Cap, Bias>;

/// A probability is kept if its 16 random bits are at least 65536 times the `chance`. One Philox
/// counter serves two queries 8 apart, and the keys 0, 1, 8 and 9 from an even one, because a
/// thread of the tensor cores holds just those. The mask must be `aligned`.
template <class T>
struct Dropout {
  T chance;
  int64 seed;
  int64 offset;
  int64 heads;
  int64 queries;
  int64 keys;

  /// What is kept grows by this factor.
  [[nodiscard]] TILERY_KERNEL T growth() const { return chance < 1 ? 1 / (1 - chance) : 0; }

  template <bool RowsAreKeys, class Tile>
  TILERY_KERNEL auto kept(const Tile& tile, const Assignment& at, Stop stop) const {
    const int row = static_cast<int>(at.tile) * Tile::extent(0);
    const int column = stop.start & ~15;
    const auto first = static_cast<uint64>(
        offset + ((at.batch * heads + at.head) * queries + (RowsAreKeys ? column : row)) * keys +
        (RowsAreKeys ? row : column));
    const auto threshold = static_cast<uint32>(chance * 65536);
    const auto draw = [=, this](int query, int key) {
      const auto [a, b, c, d] =
          ty::philox(static_cast<uint64>(seed),
                     first + uint64{static_cast<uint32>(query & ~8)} * static_cast<uint32>(keys) +
                         static_cast<uint32>(key & ~9));
      const uint32 word = (query & 8) == 0 ? ((key & 8) == 0 ? a : b) : ((key & 8) == 0 ? c : d);
      return ((key & 1) == 0 ? word & 0xffff : word >> 16) >= threshold;
    };
    const auto down = ty::iota(tile, ty::Axis<0>{});
    const auto across =
        ty::iota(tile, ty::Axis<1>{}) + (Tile::extent(1) < 16 ? stop.start & 15 : 0);
    if constexpr (RowsAreKeys) {
      return ty::map(draw, across, down);
    } else {
      return ty::map(draw, down, across);
    }
  }
};

template <class T, class Drop>
TILERY_KERNEL T growth_of([[maybe_unused]] const Drop& dropout) {
  if constexpr (is_given<Drop>) {
    return dropout.growth();
  } else {
    return 1;
  }
}

}  // namespace tilery::kernels
