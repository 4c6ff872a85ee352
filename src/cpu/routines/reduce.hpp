// Routines that fold a tile into its rows' running states, and those that scan it.
#pragma once

#include <functional>

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/limits.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/cpu/simd.hpp>

#include "cpu/instruction.hpp"
#include "cpu/routines/fetcher.hpp"

namespace tilery::detail::evaluator {

/// A maximum or minimum that is NaN only if both operands are.
template <bool Greatest>
struct SkipNan : Batched<float, double> {
  template <class V>
  V operator()(V a, V b) const {
    using L = Lanes<V>;
    return L::select(a == a, Greatest ? L::greater_else(b, a) : L::less_else(b, a), b);
  }
};

template <class F, class T>
constexpr T identity() {
  if constexpr (is_same<F, fn::Add>)
    return 0;
  else if constexpr (is_same<F, fn::Mul>)
    return 1;
  else if constexpr (is_same<F, fn::Maximum>)
    return lowest<T>();
  else if constexpr (is_same<F, fn::Minimum>)
    return highest<T>();
  else
    return quiet_nan<T>();
}

/// Reduces elements of type T with F, into a State for each row.
template <class F, class T, class State>
struct Folding {
  /// Rows that run down the lines are folded in T over this many, and only then into their states.
  static constexpr int64 lines_at_once = 8;
  static constexpr int64 strip = 256;
  /// Up to this width, crossing the lanes would take much of a line's time.
  static constexpr int64 short_line = Upcoming::period;

  static void reset(const Instruction& instruction, const TileState& current) {
    simd::map([](State x) { return x; }, current.extents[instruction.width],
              current.at<State>(instruction.state), simd::Splat<State>{identity<F, State>()});
  }

  static void merge(const Instruction& instruction, const TileState& current) {
    auto* state = current.at<State>(instruction.state);
    simd::map(F{}, current.extents[instruction.width], state, state,
              current.at<State>(instruction.in[0]));
  }

  TILERY_DETAIL_FLATTEN static void along(const Instruction& instruction,
                                          const TileState& current) {
    auto* state = current.at<State>(instruction.state);
    const int64 width = current.extents[instruction.width];
    int64 line = 0;
    if constexpr (simd::TakesBatches<F, T>) {
      constexpr int lanes = simd::lanes<T>;
      for (; width <= short_line && line + lanes <= current.extents[instruction.lines];
           line += lanes) {
        T parts[lanes];
        simd::store(+parts, fold_together(instruction, current, line));
        for (int i = 0; i < lanes; ++i) state[line + i] = F{}(state[line + i], State{parts[i]});
      }
    }
    for (; line < current.extents[instruction.lines]; ++line) {
      const T part =
          fold(width, current.at<T>(instruction.in[0], line), {instruction, current, line * width});
      state[line] = F{}(state[line], State{part});
    }
  }

  static void down(const Instruction& instruction, const TileState& current) {
    const int64 lines = current.extents[instruction.lines];
    const int64 width = current.extents[instruction.width];
    const int64 pitch = instruction.in[0].pitch / int64{sizeof(T)};
    for (int64 line = 0; line < lines; line += lines_at_once) {
      for (int64 start = 0; start < width; start += strip) {
        const int64 n = least(strip, width - start);
        T part[strip];
        fold_lines(least(lines_at_once, lines - line), n, part,
                   current.at<T>(instruction.in[0], line) + start, pitch);
        State* state = current.at<State>(instruction.state) + start;
        simd::map([](State a, T b) { return F{}(a, State{b}); }, n, state, state, +part);
      }
    }
  }

  static void scan_along(const Instruction& instruction, const TileState& current) {
    const int64 width = current.extents[instruction.width];
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      const T* in = current.at<T>(instruction.in[0], line);
      T* out = current.at<T>(instruction.out, line);
      State& state = current.at<State>(instruction.state)[line];
      State carry = state;
      int64 i = 0;
      // Pairs are combined first, which halves the chain of statements that wait for one another.
      for (; i + 2 <= width; i += 2) {
        const State first = in[i];
        const State pair = F{}(first, State{in[i + 1]});
        out[i] = static_cast<T>(F{}(carry, first));
        carry = F{}(carry, pair);
        out[i + 1] = static_cast<T>(carry);
      }
      if (i < width) {
        carry = F{}(carry, State{in[i]});
        out[i] = static_cast<T>(carry);
      }
      state = carry;
    }
  }

  static void scan_down(const Instruction& instruction, const TileState& current) {
    const int64 width = current.extents[instruction.width];
    auto* state = current.at<State>(instruction.state);
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      simd::map([](State a, T b) { return F{}(a, State{b}); }, width, state, state,
                current.at<T>(instruction.in[0], line));
      simd::convert(width, current.at<T>(instruction.out, line), state);
    }
  }

 private:
  struct FoldAll : Batched<float, double> {
    template <class V, class... Rest>
    V operator()(V first, Rest... rest) const {
      ((first = F{}(first, rest)), ...);
      return first;
    }
  };

  static T fold(int64 n, const T* in, Fetcher fetcher) {
    if constexpr (is_same<T, float>) {
      const auto fold_with = [&](const auto& fetch) {
        return simd::fold_pairwise<T>(F{}, n, [&](int64 begin, int64 end) {
          return simd::fold_batches(F{}, identity<F, T>(), begin, end, std::identity{}, fetch, in);
        });
      };
      if (fetcher.instruction.upcoming[0].pace != 0) return fetcher.finish(n), fold_with(fetcher);
      // A processor's own prefetching stops at each page.
      constexpr int64 ahead = 1024;
      return fold_with([in](int64 group, int k, auto... /*batch*/) {
        if (k * simd::lanes<T> % 16 == 0)
          __builtin_prefetch(in + group + k * simd::lanes<T> + ahead);
      });
    } else {
      return simd::fold(F{}, identity<F, T>(), n, in);
    }
  }

  /// The results of as many lines as there are lanes, with the bits that `fold` would give each.
  static auto fold_together(const Instruction& instruction, const TileState& current, int64 first) {
    constexpr int lanes = simd::lanes<T>;
    const int64 width = current.extents[instruction.width];
    alignas(64) T rows[lanes][lanes];
    alignas(64) T columns[lanes][lanes];
    for (int64 line = first; line < first + lanes; ++line) {
      simd::store(+rows[line - first],
                  simd::fold_lanes(
                      F{}, identity<F, T>(), 0, width, std::identity{}, [](auto... /*unused*/) {},
                      current.at<T>(instruction.in[0], line)));
      Fetcher{instruction, current, line * width}.pass(0, width);
    }
    simd::transpose(lanes, lanes, +columns[0], lanes, +rows[0], lanes);
    simd::Batch<T> partials[lanes];
    TILERY_DETAIL_UNROLL
    for (int i = 0; i < lanes; ++i) partials[i] = simd::load(+columns[i]);
    return simd::fold_tree<lanes>(F{}, +partials);
  }

  static void fold_lines(int64 lines, int64 n, T* out, const T* in, int64 pitch) {
    if (lines == lines_at_once) {
      [&]<int... Line>(Sequence<Line...>) {
        simd::map(FoldAll{}, n, out, (in + Line * pitch)...);
      }(Indices<lines_at_once>{});
      return;
    }
    __builtin_memcpy(out, in, n * sizeof(T));
    for (int64 line = 1; line < lines; ++line) simd::map(F{}, n, out, out, in + line * pitch);
  }
};

/// Keeps each row's extreme under F, and the first position that has it.
template <class F, class T>
struct Finding {
  static void reset(const Instruction& instruction, const TileState& current) {
    Folding<F, T, T>::reset(instruction, current);
    __builtin_memset(current.at<int64>(instruction.index), 0,
                     current.extents[instruction.width] * sizeof(int64));
  }

  static void merge(const Instruction& instruction, const TileState& current) {
    update(instruction, current, current.at<T>(instruction.in[0]),
           current.at<int64>(instruction.in[1]));
  }

  /// Finds the extreme first. Only a strip that improves on it is searched, while still in cache.
  static void along(const Instruction& instruction, const TileState& current) {
    constexpr int64 strip = 512;
    const int64 width = current.extents[instruction.width];
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      const T* in = current.at<T>(instruction.in[0], line);
      T& best = current.at<T>(instruction.state)[line];
      int64 found = -1;
      for (int64 start = 0; start < width; start += strip) {
        const T extreme =
            simd::fold(F{}, identity<F, T>(), least(strip, width - start), in + start);
        if (!improves(best, extreme)) continue;
        best = extreme;
        found = start;
      }
      if (found < 0) continue;
      current.at<int64>(instruction.index)[line] =
          current.position + search(in, found, width, best);
    }
  }

  static void down(const Instruction& instruction, const TileState& current) {
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      update(instruction, current, current.at<T>(instruction.in[0], line),
             simd::Splat<int64>{current.position + line});
    }
  }

 private:
  // These avoid && and ||, whose branches would keep their loops from being vectorised.
  static int differ(T a, T b) { return int{a != b} & (int{a == a} | int{b == b}); }

  static bool improves(T best, T x) { return differ(F{}(best, x), best) != 0; }

  static int64 search(const T* in, int64 i, int64 end, T wanted) {
    constexpr int length = 16;
    for (; i + length <= end; i += length) {
      int misses = 0;
      for (int j = 0; j < length; ++j) misses += differ(in[i + j], wanted);
      if (misses != length) break;
    }
    while (i + 1 < end && differ(in[i], wanted) != 0) ++i;
    return i;
  }

  template <class Positions>
  static void update(const Instruction& instruction, const TileState& current, const T* in,
                     Positions positions) {
    const int64 width = current.extents[instruction.width];
    auto* best = current.at<T>(instruction.state);
    auto* index = current.at<int64>(instruction.index);
    simd::map([](T old, T x, int64 was, int64 now) { return improves(old, x) ? now : was; }, width,
              index, best, in, index, positions);
    simd::map(F{}, width, best, best, in);
  }
};

}  // namespace tilery::detail::evaluator
