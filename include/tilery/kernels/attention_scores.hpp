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

/// Any function of the scores, and for the backward pass its derivative. Each is called with the
/// block, a tile of scaled products, its Assignment and its Stop. The mask must be aligned.
template <class Value, class Slope>
struct ScoreFunction {
  Value value;
  Slope slope;
};
template <class Value, class Slope>
ScoreFunction(Value, Slope) -> ScoreFunction<Value, Slope>;

template <class T>
inline constexpr bool is_function = false;
template <class Value, class Slope>
inline constexpr bool is_function<ScoreFunction<Value, Slope>> = true;

/// What a view of (batch, heads, rows, columns) has for a tile of scores. Only one row is read
/// unless it varies `Down`, and one column unless it varies `Across`.
template <bool Down, bool Across, class Tile>
TILERY_KERNEL auto load_for_scores(const auto& block, const auto& view, const Tile& tile,
                                   const Assignment& at, Stop stop) {
  constexpr int rows = Down ? Tile::extent(0) : 1;
  constexpr int columns = Across ? Tile::extent(1) : 1;
  return block.load(view, ty::like(tile, ty::Shape<rows, columns>{}), at.batch, at.head,
                    Down ? at.tile : 0, Across ? stop.start / columns : 0, ty::outside(0));
}

/// Logits are f(scale * product) + bias, where f is a SoftCap or a ScoreFunction, and `bias` is a
/// view of (batch, heads, rows, columns). They are kept times log2(e), which makes an exponential
/// one instruction. With a bias or a function they are not, since a mask of the dtype's least value
/// would then overflow.
template <class T, class F = Absent, class Bias = Absent>
struct Scores {
  using Sum = T;
  static constexpr bool is_capped = is_given<F> && !is_function<F>;
  static constexpr bool is_natural = is_given<Bias> || is_function<F>;

  T scale;
  F f = {};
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
      return f.tanh(products * (scale / f.limit));
    } else {
      return products;
    }
  }

  TILERY_KERNEL auto logits([[maybe_unused]] const auto& block, const auto& squashed,
                            [[maybe_unused]] const Assignment& at,
                            [[maybe_unused]] Stop stop) const {
    auto x = squashed * factor();
    if constexpr (is_function<F>) x = f.value(block, x, at, stop);
    if constexpr (is_given<Bias>) {
      if (stop.partial) x += ty::cast<T>(load_for_scores<true, true>(block, bias, x, at, stop));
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

  /// `weights` times the derivative of f. That may be anything where a weight is 0.
  TILERY_KERNEL auto slope([[maybe_unused]] const auto& block,
                           [[maybe_unused]] const auto& squashed,
                           [[maybe_unused]] const Assignment& at, [[maybe_unused]] Stop stop,
                           const auto& weights) const {
    if constexpr (is_function<F>) {
      return ty::select(weights == 0, 0, weights * f.slope(block, squashed * scale, at, stop));
    } else if constexpr (is_capped) {
      return weights * ty::fma(squashed, -squashed, T{1});
    } else {
      return weights;
    }
  }

  [[nodiscard]] TILERY_KERNEL T factor() const {
    if constexpr (is_capped) {
      return f.limit * unit();
    } else {
      return scale * unit();
    }
  }
};
template <class T, class F, class Bias>
Scores(T, F, Bias) -> Scores<T, F, Bias>;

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
