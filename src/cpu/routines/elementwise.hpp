// Routines that compute each element on its own.
#pragma once

#include <algorithm>
#include <utility>

#include <tilery/core/convert.hpp>
#include <tilery/core/limits.hpp>
#include <tilery/math/power.hpp>
#include <tilery/tile/cpu/simd.hpp>

#include "cpu/routines.hpp"
#include "cpu/routines/fetcher.hpp"

namespace tilery::detail::evaluator {

/// A source that is an array or a splat, as the instruction says. Masking the index costs one
/// scalar statement a vector, where a loop for each mix would cost 2^operands times the code.
template <class T>
struct Source {
  const T* data;
  int64 mask;

  const T* operator+(int64 i) const { return data + (i & mask); }
};

/// Room to spread a splat over all that a loop reads at once. A temporary, to outlive its Source.
template <class T>
struct alignas(64) Spread {
  T copies[simd::chunk<T>];

  Spread() {}  // NOLINT(modernize-use-equals-default): `Spread{}` must not write zeros

  Source<T> read(const TileState& current, const Place& place, int64 line) {
    const T* data = current.at<T>(place, line);
    if (!place.splat) return {data, -1};
    const T value = *data;
    for (T& copy : copies) copy = value;
    return {copies, 0};
  }
};

template <class F, class Out, class... In>
TILERY_DETAIL_FLATTEN void map_lines(const Instruction& instruction, const TileState& current) {
  [&]<std::size_t... K>(std::index_sequence<K...>) {
    const int64 width = current.extents[instruction.width];
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      simd::map(F{}, width, current.at<Out>(instruction.out, line),
                Spread<In>{}.read(current, instruction.in[K], line)...);
    }
  }(std::index_sequence_for<In...>{});
}

/// fn::Pow of integers, with the loop over an exponent's bits outside the loop over the elements.
template <class T>
void raise_lines(const Instruction& instruction, const TileState& current) {
  constexpr int length = simd::chunk<T>;
  const int64 width = current.extents[instruction.width];
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    Spread<T> spreads[2];
    const Source<T> bases = spreads[0].read(current, instruction.in[0], line);
    const Source<T> exponents = spreads[1].read(current, instruction.in[1], line);
    T* out = current.at<T>(instruction.out, line);
    int64 i = 0;
    for (; i + length <= width; i += length) {
      T all = 0;
      for (int j = 0; j < length; ++j) all |= (exponents + i)[j];
      if (fn::is_negative(all)) break;
      T powers[length];
      T squares[length];
      std::fill_n(powers, length, 1);
      std::copy_n(bases + i, length, squares);
      for (int bit = 0; all != 0; ++bit, all >>= 1) {
        for (int j = 0; j < length; ++j) {
          const bool counts = ((exponents + i)[j] >> bit & 1) != 0;
          powers[j] = fn::Mul{}(powers[j], counts ? squares[j] : T{1});
          squares[j] = fn::Mul{}(squares[j], squares[j]);
        }
      }
      std::copy_n(powers, length, out + i);
    }
    for (; i < width; ++i) out[i] = fn::Pow{}(*(bases + i), *(exponents + i));
  }
}

/// A bool in memory may be any byte, so it is read and written as one.
template <class T>
using Stored = If<is_same<T, bool>, uint8, T>;

template <class To, class From>
void convert_line(int64 n, Stored<To>* out, const Stored<From>* in) {
  if constexpr (is_same<From, bool> || is_same<To, bool>) {
    simd::map([](auto x) { return convert<Stored<To>>(convert<bool>(x)); }, n, out, in);
  } else if constexpr (is_same<To, From>) {
    __builtin_memmove(out, in, n * sizeof(To));
  } else {
    simd::convert(n, out, in);
  }
}

template <class To, class From>
TILERY_DETAIL_FLATTEN void convert_fetching(int64 n, To* out, const From* in, Fetcher fetcher) {
  constexpr int64 group = 64;
  int64 i = 0;
  for (; i + group <= n; i += group) {
    fetcher.pass(i, group);
    TILERY_DETAIL_UNROLL
    for (int j = 0; j < group; j += simd::lanes<float>)
      simd::convert(simd::lanes<float>, out + i + j, in + i + j);
  }
  fetcher.pass(i, n - i);
  simd::convert(n - i, out + i, in + i);
}

template <class T>
[[gnu::noinline]] void repeat_first(int64 n, T* line) {
  simd::map([](T x) { return x; }, n, line, simd::Splat<T>{*line});
}

template <class To, class From>
void convert_lines(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  const Place& in = instruction.in[0];
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    auto* out = current.at<Stored<To>>(instruction.out, line);
    const auto* from = current.at<Stored<From>>(in, line);
    if constexpr (is_paced_conversion(dtype_of<From>, dtype_of<To>)) {
      convert_fetching(in.splat ? 1 : width, out, from, {instruction, current, line * width});
    } else {
      convert_line<To, From>(in.splat ? 1 : width, out, from);
    }
    if (in.splat) repeat_first(width, out);
  }
}

/// To the nearest bfloat16, ties to even, without leaving the lanes of a float.
struct RoundToBfloat16 : Batched<float> {
  template <class V>
  V operator()(V x) const {
    using L = Lanes<V>;
    using Word = typename L::Word;
    const Word bits = L::to_word(x);
    const Word rounded = (bits + Word(0x7fffU) + ((bits >> 16) & Word(1U))) & Word(0xffff0000U);
    return L::select(x == x, L::from_word(rounded), V(quiet_nan<float>()));
  }
};

/// Rounds floats to a narrow dtype and widens them again, in one pass.
template <class Narrow>
TILERY_DETAIL_FLATTEN void round_lines(const Instruction& instruction, const TileState& current) {
  if constexpr (is_same<Narrow, bfloat16>) {
    map_lines<RoundToBfloat16, float, float>(instruction, current);
  } else {
    constexpr int lanes = simd::lanes<float>;
    const int64 width = current.extents[instruction.width];
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      const auto round = [out = current.at<float>(instruction.out, line),
                          in = current.at<float>(instruction.in[0], line)](int64 i, int64 n) {
        Narrow narrow[lanes];
        simd::convert(n, narrow, in + i);
        simd::convert(n, out + i, +narrow);
      };
      int64 i = 0;
      for (; i + lanes <= width; i += lanes) round(i, lanes);
      round(i, width % static_cast<uint64>(lanes));
    }
  }
}

}  // namespace tilery::detail::evaluator
