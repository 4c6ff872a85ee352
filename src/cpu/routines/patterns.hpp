// Common runs of float32 steps, each as one loop. To fuse another, add it to `list_patterns`.
#pragma once

#include <algorithm>
#include <string_view>
#include <tuple>

#include <tilery/core/int.hpp>
#include <tilery/math/functions.hpp>
#include <tilery/tile/cpu/simd.hpp>

#include "cpu/routines.hpp"
#include "cpu/routines/elementwise.hpp"
#include "cpu/routines/fetcher.hpp"

namespace tilery::detail::evaluator {

template <Pointwise>
struct FunctionOf;
#define TILERY_ROW(name, Function, ...) \
  template <>                           \
  struct FunctionOf<Pointwise::name> : fn::Function {};
TILERY_POINTWISE_PRIMITIVES(TILERY_ROW)
#undef TILERY_ROW

namespace pattern {

template <int K>
struct In {
  static constexpr int operands = K + 1;

  static constexpr void spell(Pattern& pattern) { pattern.terms[pattern.length++] = -1 - K; }

  template <class... V>
  auto operator()(V... values) const {
    return std::get<K>(std::tuple(values...));
  }
};

template <Pointwise P, class... Terms>
struct Call : Batched<float> {
  static constexpr int operands = std::max({Terms::operands...});

  static constexpr void spell(Pattern& pattern) {
    pattern.terms[pattern.length++] = static_cast<int>(P);
    (Terms::spell(pattern), ...);
  }

  template <class... V>
  auto operator()(V... values) const {
    return FunctionOf<P>{}(Terms{}(values...)...);
  }
};

template <Pointwise P, class... Terms>
constexpr Call<P, Terms...> call(Terms... /*terms*/) {
  return {};
}

template <class T>
concept Term = T::operands > 0;

constexpr auto operator+(Term auto a, Term auto b) { return call<Pointwise::add>(a, b); }
constexpr auto operator-(Term auto a, Term auto b) { return call<Pointwise::sub>(a, b); }
constexpr auto operator*(Term auto a, Term auto b) { return call<Pointwise::mul>(a, b); }

}  // namespace pattern

/// Calls loop(line, sources...) for each line. If the splats are just the `Usual` ones, a bit for
/// each operand, they stay in registers.
template <unsigned Usual, int... K>
void for_lines(const Instruction& instruction, const TileState& current, const auto& loop) {
  const int64 lines = current.extents[instruction.lines];
  if (Usual != 0 && ((unsigned{instruction.in[K].splat} << K) | ...) == Usual) {
    const auto source = [&]<int64 I>(Int<I>, int64 line) {
      const float* data = current.at<float>(instruction.in[I], line);
      if constexpr ((Usual >> I & 1U) != 0) {
        return simd::Splat<float>{*data};
      } else {
        return data;
      }
    };
    for (int64 line = 0; line < lines; ++line) loop(line, source(Int<K>{}, line)...);
    return;
  }
  for (int64 line = 0; line < lines; ++line)
    loop(line, Spread<float>{}.read(current, instruction.in[K], line)...);
}

template <class F, unsigned Usual, int... K>
TILERY_DETAIL_FLATTEN void pattern_lines(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  for_lines<Usual, K...>(instruction, current, [&](int64 line, auto... sources) {
    float* out = current.at<float>(instruction.out, line);
    const Fetcher fetcher{instruction, current, line * width};
    const auto keep = [=](int64 group, int k, simd::Batch<float> value, auto... count) {
      simd::store(out + group + k * simd::lanes<float>, value, count...);
      fetcher(group, k, value);
    };
    simd::for_batches<float>(F{}, 0, width, keep, sources...);
    fetcher.finish(width);
  });
}

/// Adds in the same order as simd::fold, so that fusing a sum does not change it.
template <class F, unsigned Usual, int... K>
TILERY_DETAIL_FLATTEN void sum_lines(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  for_lines<Usual, K...>(instruction, current, [&](int64 line, auto... sources) {
    float* out =
        instruction.out.base == no_base ? nullptr : current.at<float>(instruction.out, line);
    const Fetcher fetcher{instruction, current, line * width};
    const auto keep = [=](int64 group, int k, simd::Batch<float> value, auto... count) {
      if (out != nullptr) simd::store(out + group + k * simd::lanes<float>, value, count...);
      fetcher(group, k, value);
    };
    current.at<double>(instruction.state)[line] +=
        simd::fold_pairwise<float>(fn::Add{}, width, [=](int64 begin, int64 end) {
          return simd::fold_batches(fn::Add{}, 0.0F, begin, end, F{}, keep, sources...);
        });
    fetcher.finish(width);
  });
}

constexpr unsigned bits_of(std::string_view operands) {
  unsigned bits = 0;
  for (const char letter : operands) bits |= 1U << (letter - 'a');
  return bits;
}

template <bool Summed, unsigned Usual, class F, int... K>
constexpr Pattern compile(const char* text, Sequence<K...> /*operands*/) {
  Pattern pattern{.text = text};
  F::spell(pattern);
  pattern.map = pattern_lines<F, Usual, K...>;
  if constexpr (Summed) pattern.sum = sum_lines<F, Usual, K...>;
  return pattern;
}

constexpr void list_patterns(Routines& routines) {
  using pattern::call;
  using enum Pointwise;
  Pattern* next = routines.patterns;
  constexpr pattern::In<0> a;
  constexpr pattern::In<1> b;
  constexpr pattern::In<2> c;
  constexpr pattern::In<3> d;
  constexpr pattern::In<4> e;

#define TILERY_ROW(summed, splats, term) \
  *next++ =                              \
      compile<summed, bits_of(splats), decltype(term)>(#term, Indices<decltype(term)::operands>{})
  // (Whether it also has a form that sums its result; the operands that a norm or a softmax has one
  // of in each row, which get a loop of their own; the pattern.) Either order of a sum or a product
  // matches.
  TILERY_ROW(false, "bc", (a - b) * c * d + e);
  TILERY_ROW(false, "", (a - b) * c * d);
  TILERY_ROW(true, "b", (a - b) * (a - b));
  TILERY_ROW(false, "", a * call<sigmoid>(a) * b);
  TILERY_ROW(false, "", (a - b) * c);
  TILERY_ROW(true, "", a * b + c);
  TILERY_ROW(true, "b", a * b * c);
  TILERY_ROW(false, "", a - b - c);
  TILERY_ROW(false, "", call<clamp_min>(a + b, c));
  TILERY_ROW(false, "", call<clamp_max>(call<clamp_min>(a, b), c));
  TILERY_ROW(true, "b", call<exp>(a - b));
  TILERY_ROW(false, "", call<gelu>(a + b));
  TILERY_ROW(false, "", a * call<sigmoid>(a));
  TILERY_ROW(true, "b", a * b);
  TILERY_ROW(true, "", a + b);
#undef TILERY_ROW
}

}  // namespace tilery::detail::evaluator
