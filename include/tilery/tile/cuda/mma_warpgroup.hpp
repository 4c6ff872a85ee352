// mma on Hopper's warpgroups: for 16-bit floats whose right operand is staged, for 8-bit elements
// if it is staged along K, and for TF32 if both operands are.
#pragma once

#include <tilery/tile/cuda/staged.hpp>
#include <tilery/tile/cuda/tma_ptx.hpp>
#include <tilery/tile/cuda/wgmma_ptx.hpp>
#include <tilery/tile/mma.hpp>

namespace tilery::detail {

/// A staged operand whose axis `Inner` is K, as wgmma addresses it.
template <class X, int Inner>
class SharedOperand {
  using Stored = typename X::Stage_;
  using ThreadGroup = ThreadGroupOf<X>;

 public:
  static constexpr bool across = (Inner == 1) == X::transposed_;

  /// Whether an instruction can start at every multiple of `step` along M or N.
  TILERY_KERNEL static constexpr bool divides_at(int step) {
    return !across || step * 2 % Stored::panels().width() == 0;
  }

  /// Beyond its own extent a staged tile is zero already, so only unequal K extents need work: a
  /// trimmed copy, which goes `taken` bytes into the epilogue staging buffer.
  TILERY_KERNEL SharedOperand(const X& x, Interval common, int& taken) {
    const uint8* data = x.valid_[Inner] == common ? x.data_ : trimmed(x, common, taken);
    constexpr Panels panels = Stored::panels();
    constexpr uint64 between_panels = panels.panel_bytes() / 16;
    constexpr uint64 between_eight_rows = 8 * panels.width() / 16;
    constexpr uint64 swizzle = 3 - panels.width() / 64;
    start_ = (gpu::shared_address(data) & 0x3ffff) / 16 | (across ? between_panels : 1) << 16;
    form_ = (between_eight_rows | swizzle << 30) << 32;
  }

  /// The descriptor of the piece that starts at `outer` along M or N, and at `k`.
  [[nodiscard]] TILERY_KERNEL uint64 at(int outer, int k) const {
    const uint32 byte =
        Stored::panels().unswizzled(across ? k : outer, sizeof(Element<X>) * (across ? outer : k));
    return form_ | (start_ + byte / 16);
  }

 private:
  TILERY_KERNEL static const uint8* trimmed(const X& x, Interval common, int& taken) {
    uint8* const copy = gpu::staging_buffer() + taken;
    taken += Stored::panels().slot_bytes();
    require(taken <= epilogue_bytes,
            "mma: pipelined tiles that are valid beyond their common K must fit in 32 KB");
    gpu::await_store_sources();
    ThreadGroup::wait();
    TILERY_NO_UNROLL
    for (auto i = static_cast<int>(gpu::thread_index()); i < X::Shape_::size;
         i += ThreadGroup::threads) {
      const int row = i / Stored::columns;
      const int column = i % Stored::columns;
      *Stored::at(copy, row, column) =
          common.contains(across ? row : column) ? *Stored::at(x.data_, row, column) : Element<X>{};
    }
    gpu::fence_async();
    ThreadGroup::wait();
    return copy;
  }

  uint32 start_;
  uint64 form_;
};

template <class A, class B>
struct WarpgroupProduct {
  using ThreadGroup = ThreadGroupOf<A>;
  using T = Element<A>;
  static constexpr int m = A::extent(0);
  static constexpr int k = A::extent(1);
  static constexpr int n = B::extent(1);
  static constexpr int warp_rows = matrix_warps(m, n, ThreadGroup::geometry()).rows;
  static constexpr int warp_columns = matrix_warps(m, n, ThreadGroup::geometry()).columns;
  static constexpr int own_columns = n / greatest(warp_columns, 1);
  static constexpr int piece = own_columns == 192 ? 192 : gcd(own_columns, 256);
  static constexpr int depth = 32 / sizeof(T);  ///< Of one instruction.

  /// `Rounded` allows TF32, and the few bits in which wgmma adds products of fp8.
  template <bool Rounded = false>
  TILERY_KERNEL static constexpr bool possible() {
    if constexpr (gpu::has_warpgroup_mma && is_staged<B> && (sizeof(T) <= 2 || is_staged<A>) &&
                  (Rounded || is_one_of<T, half, bfloat16, int8, uint8>)) {
      if (sizeof(T) != 2 && SharedOperand<B, 0>::across) return false;
      if constexpr (sizeof(T) != 2 && is_staged<A>) {
        if (SharedOperand<A, 1>::across) return false;
      }
      return k % depth == 0 && warp_rows > 0 && warp_rows % 4 == 0 &&
             SharedOperand<B, 0>::divides_at(piece);
    }
    return false;
  }

  /// left(i, row, step) is the left operand for this warpgroup's i-th band of rows, at K = step.
  template <bool AcrossA, bool Add, class C, class Left>
  TILERY_KERNEL static void issue(C& c, const Left& left, const SharedOperand<B, 0>& right) {
    // Read through a shuffle, so that the compiler knows it to be the same across the warp.
    const uint32 warp = gpu::read_lane(ThreadGroup::index(Unit::warp), 0);
    const int first_row = static_cast<int>(warp % warp_rows / 4 * 64);
    const int first_column = static_cast<int>(warp / warp_rows % warp_columns * own_columns);
    const auto slice = [&]<bool Adds>(Bool<Adds> /*adds*/, int step) {
      TILERY_UNROLL
      for (int i = 0; i < m / 16 / warp_rows; ++i) {
        TILERY_UNROLL
        for (int j = 0; j < own_columns; j += piece) {
          gpu::warpgroup_mma<T, piece, AcrossA, SharedOperand<B, 0>::across, Adds>(
              c.values_.items + (i * own_columns + j) / 2,
              left(i, first_row + i * 16 * warp_rows, step), right.at(first_column + j, step));
        }
      }
    };
    gpu::note<gpu::Note::wgmma, m, n, k>();
    gpu::start_batch<Add>(c.values_.items, [&] {
      slice(Bool<Add>{}, 0);
      TILERY_UNROLL
      for (int step = depth; step < k; step += depth) slice(Bool<true>{}, step);
    });
  }

  /// A left operand where wgmma reads it.
  TILERY_KERNEL static decltype(auto) in_place(const A& a) {
    if constexpr (is_staged<A>) {
      return a;
    } else {
      return moved_to<
          InRegisters<ThreadGroup, fragment_spread(m, k, {warp_rows, 1}, ThreadGroup::geometry())>>(
          a);
    }
  }

  /// Like an accumulator, a lane has two neighbours in each of two rows, for every 8 columns. For
  /// 8-bit elements wgmma wants four neighbours of every 16, a word for each row.
  template <int Count>
  TILERY_KERNEL static void join_pairs(uint32 (&words)[Count]) {
    const uint32 lane = ThreadGroup::index(Unit::lane);
    const bool odd = lane % 2 != 0;
    const bool upper = (lane & 2) != 0;
    const uint32 source = (lane & ~3U) | (odd ? 2 : 0) | (upper ? 1 : 0);
    TILERY_UNROLL
    for (int w = 0; w < Count; w += 2) {
      const uint32 first = gpu::read_lane(odd ? words[w + 1] : words[w], source);
      const uint32 second = gpu::read_lane(odd ? words[w] : words[w + 1], source ^ 1);
      words[w] = gpu::permute_bytes(first, second, upper ? 0x1054 : 0x5410);
      words[w + 1] = gpu::permute_bytes(first, second, upper ? 0x3276 : 0x7632);
    }
  }

  /// Does all that may wait for the thread group, and then calls then(begin). `begin()` starts
  /// c += a * b, or without `Add` c = a * b. `taken` counts bytes of the epilogue staging buffer.
  template <bool Add, class C, class Then>
  TILERY_KERNEL static void prepare(C& c, const A& a, const B& b, Interval common, int& taken,
                                    const Then& then) {
    // A left operand that is whole along K cannot be the shorter.
    const SharedOperand<B, 0> right(b, nth(typename A::Grain_{}, 1) == 0 ? b.valid_[0] : common,
                                    taken);
    if constexpr (is_staged<A>) {
      const SharedOperand<A, 1> left(a, common, taken);
      const auto at = [&](int /*i*/, int row, int step) { return left.at(row, step); };
      then([&] { issue<SharedOperand<A, 1>::across, Add>(c, at, right); });
    } else {
      auto left = in_place(a);
      if (common.size() < k || a.valid_[0].size() < m)
        left.values_ = zeroed<1>(left, common).values_;
      if constexpr (sizeof(T) == 1) join_pairs(left.values_.words);
      for (uint32& word : left.values_.words) gpu::forget(word);
      const auto at = [&](int i, int /*row*/, int step) {
        return left.values_.words + (i * k + step) * sizeof(T) / 8;
      };
      then([&] { issue<false, Add>(c, at, right); });
    }
  }

  /// Starts the product, and returns whether it reads the epilogue staging buffer.
  template <bool Add, class C>
  TILERY_KERNEL static bool start(C& c, const A& a, const B& b, Interval common) {
    int taken = 0;
    prepare<Add>(c, a, b, common, taken, [](const auto& begin) { begin(); });
    return taken > 0;
  }

  template <class C>
  TILERY_KERNEL static void run(C& c, const A& a, const B& b, Interval common) {
    const bool borrowed = start<true>(c, a, b, common);
    gpu::await_batches<0>();
    gpu::pin(c.values_.items);
    if (borrowed) ThreadGroup::wait();
  }
};

}  // namespace tilery::detail
