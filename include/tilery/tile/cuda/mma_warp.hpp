// mma on each warp's tensor core (mma.sync): 16-bit floats, fp8 widened to half, 8-bit integers,
// double and TF32.
#pragma once

#include <tilery/tile/cuda/mma_operands.hpp>
#include <tilery/tile/cuda/warp_ptx.hpp>

namespace tilery::detail {

/// The K of one instruction.
template <class T>
inline constexpr int warp_depth = is_one_of<T, int8, uint8> ? 32
                                  : sizeof(T) <= 2          ? 16
                                                            : 8;

/// A left operand that lies as an accumulator would, with zeros wherever it must not count.
template <class X>
struct HeldOperand {
  X tile;
};

template <class X>
inline constexpr bool is_held = false;
template <class X>
inline constexpr bool is_held<HeldOperand<X>> = true;

template <class T, class C, class Left, class Right>
class WarpProduct {
  static constexpr int depth = warp_depth<T>;
  static constexpr int bands = C::Storage_::spread.size(Unit::value, C::Storage_::spread.on(0)) / 2;
  static constexpr int blocks =
      C::Storage_::spread.size(Unit::value, C::Storage_::spread.on(1)) / 2;

  /// One lane's share of eight rows or columns, over the K of an instruction.
  using Share = Registers<T, depth / 4>;
  using Factor = If<sizeof(T) == 1 && is_float<T>, half, T>;
  using Word = gpu::MatrixWord<Factor>;

  /// Four lanes take turns along K, `run` elements each. Any run gives the same sum, if both
  /// operands agree. ldmatrix deals out words; pairs are what an accumulator holds, and also meet
  /// no bank twice in an operand that lies across.
  static constexpr int run = is_held<Left> || Right::across ? 2 : divide_up<int>(4, sizeof(T));

 public:
  /// c += the product over K from `first`, for `Count`. `Masked` zeroes what is not in `common`.
  template <bool Masked, int Count>
  TILERY_KERNEL static void add(C& c, const Left& left, const Right& right, int first,
                                Interval common) {
    WarpProduct self;
    // Without this, the addresses of the rare masked products would stay in registers all the time.
    if constexpr (Masked) gpu::forget(self.thread_);
    if constexpr (Masked && !is_held<Left>) {
      TILERY_NO_UNROLL
      for (int k = first; k < first + Count; k += depth) {
        self.template step<true>(c, left, right, k, 0, common);
      }
    } else {
      TILERY_UNROLL
      for (int k = first; k < first + Count; k += depth) {
        self.template step<Masked>(c, left, right, first, k - first, common);
      }
    }
  }

 private:
  uint32 thread_ = gpu::thread_index();

  [[nodiscard]] TILERY_KERNEL int lane() const { return static_cast<int>(thread_ % warp_size); }

  /// How far along K element x of a share lies from its first.
  TILERY_KERNEL static constexpr int along_k(int x) { return x / run * 4 * run + x % run; }

  template <bool Masked>
  TILERY_KERNEL void step(C& c, const Left& left, const Right& right, int first, int k,
                          Interval common) const {
    const auto words = [&](const Share& share) {
      if constexpr (Masked) {
        return words_of(masked(share, first + k, common));
      } else {
        return words_of(share);
      }
    };
    Array<Array<Word, 4>, bands> a;
    TILERY_UNROLL
    for (int band = 0; band < bands; ++band) {
      const auto shares = read<0, 2>(left, ThreadCoordOf<C>::step(4 * blocks * band)[0], first, k);
      const auto upper = words(shares[0]);
      const auto lower = words(shares[1]);
      a[band] = {{upper[0], lower[0], upper[1], lower[1]}};
    }
    const auto multiply = [&](int block, Share share) {
      const auto b = words(share);
      TILERY_UNROLL
      for (int band = 0; band < bands; ++band) {
        gpu::warp_mma<Factor>(c.values_.items + 4 * (band * blocks + block), a[band], b);
      }
    };
    TILERY_UNROLL
    for (int block = 0; block + 1 < blocks; block += 2) {
      const auto shares = read<1, 2>(right, 8 * block, first, k);
      multiply(block, shares[0]);
      multiply(block + 1, shares[1]);
    }
    if constexpr (blocks % 2 != 0) {
      multiply(blocks - 1, read<1, 1>(right, 8 * (blocks - 1), first, k)[0]);
    }
  }

  [[nodiscard]] TILERY_KERNEL Share masked(const Share& share, int k, Interval common) const {
    Share kept{};
    TILERY_UNROLL
    for (int x = 0; x < Share::count; ++x) {
      if (!common.contains(k + lane() % 4 * run + along_k(x))) continue;
      if constexpr (Share::packed) {
        kept.set(x, bit_cast<T>(static_cast<Bits<sizeof(T)>>(~0U)));
      } else {
        kept.set(x, share[x]);
      }
    }
    // All of a step's shares have the same mask, so each word costs one instruction.
    if constexpr (Share::packed) {
      TILERY_UNROLL
      for (int w = 0; w < static_cast<int>(sizeof(Share)) / 4; ++w) kept.words[w] &= share.words[w];
    }
    return kept;
  }

  TILERY_KERNEL static Array<Word, 2> words_of(const Share& share) {
    if constexpr (!is_same<T, Factor>) {
      return {
          {gpu::widen_to_halves<T>(share.words[0], 0), gpu::widen_to_halves<T>(share.words[0], 1)}};
    } else if constexpr (sizeof(T) <= 2) {
      return {{share.words[0], share.words[1]}};
    } else if constexpr (sizeof(T) == 4) {
      return {{gpu::round_to_tf32(share[0]), gpu::round_to_tf32(share[1])}};
    } else {
      return {{share[0], share[1]}};
    }
  }

  /// This lane's shares of `Count` neighbouring blocks, `outer` from its warp's first along `Axis`.
  template <int Axis, int Count, class Operand>
  [[nodiscard]] TILERY_KERNEL Array<Share, Count> read(const Operand& operand, int outer, int first,
                                                       int k) const {
    const int origin =
        evaluate<C::Storage_::spread.coordinate(Unit::warp, Axis)>(thread_ / warp_size);
    Array<Share, Count> shares{};
    if constexpr (Operand::across ? sizeof(T) == 2 : run * sizeof(T) == 4) {
      // In the order in which mma.sync wants its registers, so that none has to be moved.
      constexpr int words = sizeof(Share) / 4;
      const int which = lane() / 8 % (Count * words);
      const int block = Axis == 0 ? which % Count : which / words;
      const int word = Axis == 0 ? which / Count : which % words;
      const int row = lane() % 8;
      const auto at = operand.from(origin + 8 * block + (Operand::across ? 0 : row),
                                   first + word * depth / 2 + (Operand::across ? row : 0));
      const auto loaded = gpu::load_blocks<Count * words, Operand::across>(at(outer, k));
      TILERY_UNROLL
      for (int i = 0; i < Count; ++i) {
        Array<uint32, words> own;
        TILERY_UNROLL
        for (int w = 0; w < words; ++w) own[w] = loaded[Axis == 0 ? w * Count + i : i * words + w];
        shares[i] = bit_cast<Share>(own);
      }
    } else {
      // Neighbours along K are not neighbouring registers of the left operand.
      constexpr int width = Operand::across || Axis == 0 ? 1 : access_width<T>(run);
      const auto at = operand.from(origin + lane() / 4, first + lane() % 4 * run);
      TILERY_UNROLL
      for (int i = 0; i < Count; ++i) {
        TILERY_UNROLL
        for (int x = 0; x < Share::count; x += width) {
          read_vector<width>(shares[i], x, at(outer + 8 * i, k + along_k(x)));
        }
      }
    }
    return shares;
  }

  template <int Axis, int Count, class X>
  [[nodiscard]] TILERY_KERNEL Array<Share, 2> read(const HeldOperand<X>& operand, int outer,
                                                   int first, int k) const {
    constexpr int between_bands = C::extent(0) / bands;
    Array<Share, 2> shares{};
    TILERY_UNROLL
    for (int i = 0; i < 2; ++i) {
      TILERY_UNROLL
      for (int x = 0; x < Share::count; x += 2) {
        const int v = (outer / between_bands * X::extent(1) + first + k + along_k(x)) / 2 + 2 * i;
        if constexpr (sizeof(T) == 2) {
          shares[i].words[x / 2] = operand.tile.values_.words[v / 2];
        } else {
          shares[i].set(x, operand.tile.values_[v]);
          shares[i].set(x + 1, operand.tile.values_[v + 1]);
        }
      }
    }
    return shares;
  }
};

}  // namespace tilery::detail
