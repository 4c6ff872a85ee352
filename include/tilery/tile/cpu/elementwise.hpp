// Elementwise primitives on a CPU.
#pragma once

#include <tilery/tile/cpu/lookahead.hpp>
#include <tilery/tile/cpu/simd.hpp>
#include <tilery/tile/cpu/storage.hpp>
#include <tilery/tile/fence.hpp>

namespace tilery::detail {

/// The first axis from which an operand is either contiguous or constant.
template <class S, class X>
constexpr int uniform_from() {
  if constexpr (TileLike<X>) {
    int own = 1;
    int full = 1;
    for (int a = S::rank - 1; a >= 0; --a) {
      own *= X::extent(a);
      full *= S::extent(a);
      if (own != 1 && own != full) return a + 1;
    }
  }
  return 0;
}

/// A source of bool. g++ vectorises a choice by a byte's value, but not by a bool in memory.
struct Truths {
  const uint8* bytes;

  bool operator[](int64 index) const { return bytes[index] != 0; }
  Truths operator+(int64 distance) const { return {bytes + distance}; }
};

template <int From, class X, int Rank>
auto source_at(const X& x, const Point<Rank>& first) {
  if constexpr (!TileLike<X>) {
    return simd::Splat<X>{x};
  } else if constexpr (product_of(ints_of(typename X::Shape_{}), From, Rank) == 1) {
    return simd::Splat<Element<X>>{*address(x, first)};
  } else if constexpr (is_same<Element<X>, bool>) {
    return Truths{reinterpret_cast<const uint8*>(address(x, first))};
  } else {
    return address(x, first);
  }
}

/// Division, roots, exponentials and their kin take about as long as four copies.
template <class F, class T>
inline constexpr int effort_of =
    simd::TakesBatches<F, T> && may_end_in_product<F> && !is_same<F, fn::Mul> ? 4 : 1;

template <int Length, class F, class Out, class... Sources>
TILERY_DETAIL_FLATTEN void map_run(F f, Out* out, Sources... sources) {
  if constexpr (Length == 1) {
    *out = static_cast<Out>(f(sources[0]...));
  } else {
    for_each_strip<Length, effort_of<F, Out>>(
        [=](int64 first, int64 count) { simd::map(f, count, out + first, (sources + first)...); });
  }
}

template <class Result, class F, class... Xs>
void map_values(Cpu /*storage*/, Result& result, const F& f, const Xs&... xs) {
  using S = typename Result::Shape_;
  constexpr int from = [] {
    int axis = 0;
    ((axis = greatest(axis, uniform_from<S, Xs>())), ...);
    return axis;
  }();
  constexpr int length = product_of(ints_of(S{}), from, S::rank);
  const auto run = [&](const Point<S::rank>& first) {
    map_run<length>(f, address(result, first), source_at<from>(xs, first)...);
  };
  if constexpr (length == S::size) {
    run({});
  } else {
    Box<S::rank> starts = whole_box(S{});
    for (int a = from; a < S::rank; ++a) starts[a].end = 1;
    for_each_point(starts, run);
  }
}

/// The compiler must take it that the statement has changed the values.
template <class F, class X>
void fence_values(Cpu /*storage*/, Type<F> /*maker*/, X& tile) {
  asm("" : "+m"(tile.values_));
}

template <class Result, class X>
void cast_values(Cpu /*storage*/, Result& result, const X& tile) {
  simd::convert(X::Shape_::size, +result.values_.items, +tile.values_.items);
}

template <class Result, class F>
void generate_values(Cpu /*storage*/, Result& result, const F& f) {
  for_each_point(whole_box(Result::shape()),
                 [&](const Point<Result::rank>& point) { *address(result, point) = f(point); });
}

template <class X>
bool is_full(const X& /*tile*/, const Box<X::rank>& valid) {
  bool full = true;
  for (int a = 0; a < X::rank; ++a) full = full && valid[a].size() == X::extent(a);
  return full;
}

template <class Result, class X, class T>
void fill_values(Cpu /*storage*/, Result& result, const X& tile, const T& value) {
  if (!is_full(tile, tile.valid_)) {
    for (T& element : result.values_.items) element = value;
  }
  for_each_line<X::rank - 1>(tile.valid_, [&](const Point<X::rank>& first, int length) {
    __builtin_memcpy(address(result, first), address(tile, first), sizeof(T) * length);
  });
}

/// result = f(tile) at the valid elements, in order.
template <class Once, class Result, class X, class F>
void visit_values(Cpu /*storage*/, Once /*once*/, Result& result, const X& tile, const F& f) {
  for_each_point(tile.valid_, [&](const Point<X::rank>& point) {
    *address(result, point) = f(*address(tile, point));
  });
}

template <class X>
void share_values(Cpu /*storage*/, X& /*tile*/) {}

}  // namespace tilery::detail
