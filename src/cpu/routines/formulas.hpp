// Common runs of float32 steps, each as one loop. To fuse another, add it to `list_formulas`.
#pragma once

#include <algorithm>
#include <tuple>

#include <tilery/math/functions.hpp>
#include <tilery/tile/cpu/simd.hpp>

#include "cpu/routines.hpp"
#include "cpu/routines/elementwise.hpp"

namespace tilery::detail::evaluator {

template <Pointwise>
struct FunctionOf;
#define TILERY_ROW(name, Function, ...) \
  template <>                           \
  struct FunctionOf<Pointwise::name> : fn::Function {};
TILERY_POINTWISE_PRIMITIVES(TILERY_ROW)
#undef TILERY_ROW

namespace formula {

template <int K>
struct In {
  static constexpr int operands = K + 1;

  static constexpr void spell(Formula& formula) { formula.terms[formula.length++] = -1 - K; }

  template <class... V>
  auto operator()(V... values) const {
    return std::get<K>(std::tuple(values...));
  }
};

template <Pointwise P, class... Terms>
struct Call : Batched<float> {
  static constexpr int operands = std::max({Terms::operands...});

  static constexpr void spell(Formula& formula) {
    formula.terms[formula.length++] = static_cast<int>(P);
    (Terms::spell(formula), ...);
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

}  // namespace formula

/// Adds in the same order as simd::fold, so that fusing a sum does not change it.
template <class F, int... K>
TILERY_DETAIL_FLATTEN void sum_lines(const Instruction& instruction, const Frame& frame) {
  const int64 width = frame.extents[instruction.width];
  for (int64 line = 0; line < frame.extents[instruction.lines]; ++line) {
    float* out = instruction.out.base == no_base ? nullptr : frame.at<float>(instruction.out, line);
    const auto [first, second] = instruction.upcoming;
    const char* upcoming[] = {frame.at<char>(first.place, line),
                              frame.at<char>(second.place, line)};
    const int64 sizes[] = {first.element_bytes, second.element_bytes};
    const auto keep = [=](int64 group, int k, simd::Batch<float> value, auto... count) {
      const int64 i = group + k * simd::lanes<float>;
      if (k * sizeof(value) % 64 == 0) {
        __builtin_prefetch(upcoming[0] + i * sizes[0], 0, 2);
        __builtin_prefetch(upcoming[1] + i * sizes[1], 0, 2);
      }
      if (out != nullptr) simd::store(out + i, value, count...);
    };
    const auto sum = [&](auto... sources) {
      return simd::fold_pairwise<float>(fn::Add{}, width, [=](int64 begin, int64 end) {
        return simd::fold_batches(fn::Add{}, 0.0F, begin, end, F{}, keep, sources...);
      });
    };
    frame.at<double>(instruction.state)[line] +=
        sum(Spread<float>{}.read(frame, instruction.in[K], line)...);
  }
}

template <bool Summed, class F, int... K>
constexpr Formula compile(const char* text, Sequence<K...> /*operands*/) {
  Formula formula{.text = text};
  F::spell(formula);
  formula.map = map_lines<F, float, If<(K >= 0), float, void>...>;
  if constexpr (Summed) formula.sum = sum_lines<F, K...>;
  return formula;
}

constexpr void list_formulas(Routines& routines) {
  using formula::call;
  using enum Pointwise;
  Formula* next = routines.formulas;
  constexpr formula::In<0> a;
  constexpr formula::In<1> b;
  constexpr formula::In<2> c;
  constexpr formula::In<3> d;
  constexpr formula::In<4> e;

#define TILERY_ROW(summed, term) \
  *next++ = compile<summed, decltype(term)>(#term, Indices<decltype(term)::operands>{})
  // (Whether it also has a form that sums its result, the formula.) Either order of a sum or a
  // product matches.
  TILERY_ROW(false, (a - b) * c * d + e);
  TILERY_ROW(false, (a - b) * c * d);
  TILERY_ROW(true, (a - b) * (a - b));
  TILERY_ROW(false, a * call<sigmoid>(a) * b);
  TILERY_ROW(false, (a - b) * c);
  TILERY_ROW(true, a * b + c);
  TILERY_ROW(true, a * b * c);
  TILERY_ROW(false, a - b - c);
  TILERY_ROW(false, call<clamp_min>(a + b, c));
  TILERY_ROW(false, call<clamp_max>(call<clamp_min>(a, b), c));
  TILERY_ROW(true, call<exp>(a - b));
  TILERY_ROW(false, call<gelu>(a + b));
  TILERY_ROW(false, a * call<sigmoid>(a));
  TILERY_ROW(true, a * b);
  TILERY_ROW(true, a + b);
#undef TILERY_ROW
}

}  // namespace tilery::detail::evaluator
