// Vectorised loops over arrays of any length and alignment: what a CPU tile operation is made of.
// An element's result never depends on whether it falls in a vector's body or in the tail.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/convert.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/tile/cpu/simd_batch.hpp>
#include <tilery/tile/cpu/simd_narrow.hpp>
#include <tilery/tile/cpu/simd_transpose.hpp>

// The next loop's iterations are independent.
#if defined(__clang__)
#define TILERY_DETAIL_INDEPENDENT
#else
#define TILERY_DETAIL_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tilery::detail::simd::inline TILERY_DETAIL_SET {

/// A source with the same value at every index.
template <class T>
struct Splat {
  T value;

  T operator[](int64 /*index*/) const { return value; }
  Splat operator+(int64 /*distance*/) const { return *this; }
};

template <class Source>
using ValueOf = Plain<decltype((declare<Source>() + 0)[0])>;

/// Loops take four batches at a time, whose long chains of dependent instructions then overlap.
/// After moving a source with `+`, they read at most this many elements of it.
template <class T>
inline constexpr int chunk = greatest(4 * lanes<T>, 16);

template <class T, class... Count>
Batch<T> load(Splat<T> source, Count... /*count*/) {
  return Batch<T>(source.value);
}

template <class F, class T>
concept TakesBatches = F::template takes_batches_of<T>;

/// Calls use(i, k, batch) with f of the sources at i + k * lanes, for batches that cover [begin,
/// end). A last, short one adds its count. Each group is read before any of it is used.
template <class T, class F, class Use, class... Sources>
void for_batches(F f, int64 begin, int64 end, Use use, Sources... sources) {
  constexpr int width = lanes<T>;
  int64 i = begin;
  for (; i + 4 * width <= end; i += 4 * width) {
    const auto at = [&](int k) { return f(simd::load(sources + i + k * width)...); };
    const Batch<T> group[] = {at(0), at(1), at(2), at(3)};
    TILERY_DETAIL_UNROLL
    for (int k = 0; k < 4; ++k) use(i, k, group[k]);
  }
  for (; i + width <= end; i += width) use(i, 0, f(simd::load(sources + i)...));
  if (const auto rest = static_cast<int>(end - i); rest > 0)
    use(i, 0, f(simd::load(sources + i, rest)...), rest);
}

template <class F, class Out, class... Sources>
void map_elements(F f, int64 n, Out* out, Sources... sources) {
  TILERY_DETAIL_INDEPENDENT
  for (int64 i = 0; i < n; ++i) out[i] = static_cast<Out>(f(sources[i]...));
}

/// out[i] = f(sources[i]...), for pointers and Splats. `out` may be exactly a source.
template <class F, class Out, class... Sources>
TILERY_DETAIL_FLATTEN void map(F f, int64 n, Out* out, Sources... sources) {
  if constexpr (TakesBatches<F, Out> && (is_same<ValueOf<Sources>, Out> && ...)) {
    const auto write = [out](int64 i, int k, Batch<Out> value, auto... count) {
      simd::store(out + i + k * lanes<Out>, value, count...);
    };
    for_batches<Out>(f, 0, n, write, sources...);
  } else {
    // At -O2, g++ vectorises only a loop whose length it knows: a vector of the narrowest type.
    constexpr int length = [] {
      int most = greatest(lanes<Out>, 16);
      ((most = greatest(most, lanes<ValueOf<Sources>>)), ...);
      return most;
    }();
    int64 i = 0;
    for (; i + length <= n; i += length) map_elements(f, length, out + i, (sources + i)...);
    map_elements(f, n - i, out + i, (sources + i)...);
  }
}

/// memcpy, which for a tile's rows costs a call or a slow start. Calls visit(bytes done) as it
/// goes, once for each cache line.
template <class T, class... Visit>
void copy(int64 n, T* out, const T* in, Visit... visit) {
  constexpr int64 line = 64;
  const int64 bytes = n * int64{sizeof(T)};
  if (bytes < line) {
    __builtin_memcpy(static_cast<void*>(out), in, bytes);
    return;
  }
  const auto copy_line = [&](int64 at) {
    (visit(at), ...);
    TILERY_DETAIL_UNROLL
    for (int i = 0; i < line; i += sizeof(Batch<float>)) {
      Batch<float> value;
      __builtin_memcpy(&value.data, reinterpret_cast<const char*>(in) + at + i, sizeof value);
      __builtin_memcpy(reinterpret_cast<char*>(out) + at + i, &value.data, sizeof value);
    }
  };
  for (int64 at = 0; at < bytes - line; at += line) copy_line(at);
  copy_line(bytes - line);
}

template <class To, class From>
void convert(int64 n, To* out, const From* in) {
  if constexpr (requires { simd::convert_batch(out, in); }) {
    int64 i = 0;
    for (; i + lanes<float> <= n; i += lanes<float>) simd::convert_batch(out + i, in + i);
    if (i == n) return;
    From from[lanes<float>] = {};
    To to[lanes<float>];
    __builtin_memcpy(+from, in + i, (n - i) * sizeof(From));
    simd::convert_batch(+to, +from);
    __builtin_memcpy(out + i, +to, (n - i) * sizeof(To));
  } else {
    simd::map([](From x) { return detail::convert<To>(x); }, n, out, in);
  }
}

/// Combines `count` partial results, a power of two, pairwise.
template <int Count, class F, class T>
T fold_tree(F f, T* partials) {
  if constexpr (Count == 1) {
    return partials[0];
  } else {
    for (int j = 0; j < Count / 2; ++j) partials[j] = f(partials[j], partials[j + Count / 2]);
    return fold_tree<Count / 2>(f, partials);
  }
}

/// Folds term(sources...) over [begin, end) in each lane, and shows each batch to `also` as
/// for_batches would.
template <class F, class T, class Term, class Also, class... Sources>
Batch<T> fold_lanes(F f, T identity, int64 begin, int64 end, Term term, Also also,
                    Sources... sources) {
  const Batch<T> none(identity);
  Batch<T> totals[] = {none, none, none, none};
  const auto take = [&](int64 i, int k, Batch<T> value, auto... count) {
    also(i, k, value, count...);
    ((value = splice(value, none, count)), ...);
    totals[k] = f(totals[k], value);
  };
  for_batches<T>(term, begin, end, take, sources...);
  return f(f(totals[0], totals[1]), f(totals[2], totals[3]));
}

/// Likewise, and then across the lanes.
template <class F, class T, class... Rest>
T fold_batches(F f, T identity, Rest... rest) {
  T partials[lanes<T>];
  simd::store(+partials, fold_lanes(f, identity, rest...));
  return fold_tree<lanes<T>>(f, +partials);
}

/// Joins `leaf(begin, end)` over short ranges of [0, n) in a balanced tree. No accumulator in a
/// leaf takes more than 36 terms, so a float sum errs by under 100 roundings (6e-6) at any length.
template <class T, class F, class Leaf>
T fold_pairwise(F f, int64 n, Leaf leaf) {
  constexpr int64 length = 32 * (TakesBatches<F, T> ? chunk<T> : 16);
  // One subtree waits for each set bit of `done`, and they join as that counter carries.
  T waiting[64];
  int count = 0;
  for (int64 done = 0;; ++done) {
    const bool is_last = (done + 1) * length >= n;
    T total = leaf(done * length, is_last ? n : (done + 1) * length);
    for (int64 bits = done; is_last ? count > 0 : bits % 2 == 1; bits /= 2)
      total = f(waiting[--count], total);
    if (is_last) return total;
    waiting[count++] = total;
  }
}

/// For a commutative and associative f. The order of its calls depends on n alone.
template <class F, class T>
TILERY_DETAIL_FLATTEN T fold(F f, T identity, int64 n, const T* in) {
  return fold_pairwise<T>(f, n, [=](int64 begin, int64 end) {
    if constexpr (TakesBatches<F, T>) {
      return fold_batches(
          f, identity, begin, end, [](Batch<T> x) { return x; }, [](auto... /*unused*/) {}, in);
    } else {
      constexpr int width = 16;
      T partials[width];
      for (T& partial : partials) partial = identity;
      for (; begin + width <= end; begin += width) {
        for (int j = 0; j < width; ++j) partials[j] = f(partials[j], in[begin + j]);
      }
      for (int j = 0; j < end - begin; ++j) partials[j] = f(partials[j], in[begin + j]);
      return fold_tree<width>(f, +partials);
    }
  });
}

}  // namespace tilery::detail::simd::inline TILERY_DETAIL_SET
