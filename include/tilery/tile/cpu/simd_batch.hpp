// Batches of float and double: with simd_transpose.hpp, the only code that names xsimd (8.1 to 14).
#pragma once

#include <limits>

#if defined(__CUDACC__) && !defined(__clang__)
// nvcc loses the `...` of a pack that newer xsimd passes to this builtin, so hide it from xsimd's
// __has_builtin.
#define __builtin_shufflevector tilery_no_such_builtin
#include <xsimd/xsimd.hpp>
#undef __builtin_shufflevector
#else
#include <xsimd/xsimd.hpp>
#endif

#include <tilery/core/config.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/lanes.hpp>

// Inlines all that a loop calls. With a sanitizer's checks in every copy, that takes minutes.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TILERY_DETAIL_FLATTEN
#else
#define TILERY_DETAIL_FLATTEN [[gnu::flatten]]
#endif

// Unrolls a short loop fully, so that the arrays it indexes live in registers.
#if defined(__CUDACC__)
#define TILERY_DETAIL_UNROLL
#else
#define TILERY_DETAIL_UNROLL _Pragma("GCC unroll 32")
#endif

// An inline namespace for the loops. The linker would otherwise join one file's packing to another
// file's arithmetic, though their vectors differ in width.
#if defined(__AVX512F__)
#define TILERY_DETAIL_SET for_avx512
#elif defined(__AVX2__)
#define TILERY_DETAIL_SET for_avx2
#elif defined(__AVX__)
#define TILERY_DETAIL_SET for_avx
#else
#define TILERY_DETAIL_SET for_baseline
#endif

namespace tilery::detail {
namespace simd::inline TILERY_DETAIL_SET {

/// As wide as the instruction set that this file is compiled for.
template <class T>
using Batch = xsimd::batch<T>;

template <class T>
inline constexpr int lanes = static_cast<int>(Batch<float>::size * sizeof(float) / sizeof(T));

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int register_count = 32;
#else
inline constexpr int register_count = 16;
#endif

template <class T>
Batch<T> load(const T* in) {
  return Batch<T>::load_unaligned(in);
}

template <class T>
void store(T* out, Batch<T> value) {
  value.store_unaligned(out);
}

#if defined(__AVX512F__)
template <class T>
__mmask16 first_words(int count) {
  return static_cast<__mmask16>((1U << (count * sizeof(T) / 4)) - 1);
}
#elif defined(__AVX2__)
template <class T>
__m256i first_words(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count * int{sizeof(T) / 4}),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

/// Reads only `count` elements; the other lanes are zero.
template <class T>
Batch<T> load(const T* in, int count) {
#if defined(__AVX512F__)
  return detail::bit_cast<Batch<T>>(_mm512_maskz_loadu_ps(first_words<T>(count), in));
#elif defined(__AVX2__)
  return detail::bit_cast<Batch<T>>(
      _mm256_maskload_ps(reinterpret_cast<const float*>(in), first_words<T>(count)));
#else
  T padded[lanes<T>];
  for (int i = 0; i < lanes<T>; ++i) padded[i] = i < count ? in[i] : T{};
  return load(+padded);
#endif
}

/// Writes only `count` elements.
template <class T>
void store(T* out, Batch<T> value, int count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(out, first_words<T>(count), detail::bit_cast<__m512>(value));
#elif defined(__AVX2__)
  // By halves: AVX's masked store takes dozens of cycles on AMD's processors.
  if (count == lanes<T>) return simd::store(out, value);
  const int bytes = count * int{sizeof(T)};
  auto* to = reinterpret_cast<char*>(out);
  const auto whole = detail::bit_cast<__m256i>(value);
  __m128i rest = _mm256_castsi256_si128(whole);
  if ((bytes & 16) != 0) {
    __builtin_memcpy(to, &rest, 16);
    rest = _mm256_extracti128_si256(whole, 1);
  }
  if ((bytes & 8) != 0) {
    __builtin_memcpy(to + (bytes & 16), &rest, 8);
    rest = _mm_unpackhi_epi64(rest, rest);
  }
  if ((bytes & 4) != 0) __builtin_memcpy(to + (bytes & 24), &rest, 4);
#else
  T padded[lanes<T>];
  simd::store(+padded, value);
  for (int i = 0; i < lanes<T>; ++i) {
    if (i < count) out[i] = padded[i];
  }
#endif
}

/// The first `count` lanes of `a`, and the rest of `b`.
template <class T>
Batch<T> splice(Batch<T> a, Batch<T> b, int count) {
  static constexpr T ramp[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return xsimd::select(load(+ramp) < Batch<T>(static_cast<T>(count)), a, b);
}

}  // namespace simd::inline TILERY_DETAIL_SET

/// Find NaNs in a batch with `==`: on AVX, xsimd 8's `!=` is false for them.
template <class T>
struct Lanes<simd::Batch<T>> {
  using V = simd::Batch<T>;
  using Element = T;
  using Word = simd::Batch<Bits<sizeof(T)>>;

  static V select(typename V::batch_bool_type condition, V a, V b) {
    return xsimd::select(condition, a, b);
  }
  // xsimd's max and min have changed their answer for NaN between releases. Compilers turn these
  // expressions on the registers into the same single instruction.
  static V greater_else(V a, V b) { return a.data > b.data ? a.data : b.data; }
  static V less_else(V a, V b) { return a.data < b.data ? a.data : b.data; }
  static Word to_word(V x) { return detail::bit_cast<Word>(x); }
  static V from_word(Word word) { return detail::bit_cast<V>(word); }
  static V mul_add(V a, V b, V c) {
#if defined(__AVX512F__)
    // xsimd 8 multiplies and adds apart there.
    if constexpr (is_same<T, float>) return _mm512_fmadd_ps(a, b, c);
    if constexpr (is_same<T, double>) return _mm512_fmadd_pd(a, b, c);
#endif
    return xsimd::fma(a, b, c);
  }
  static V fabs(V x) { return xsimd::abs(x); }
  /// `result`, made negative where x is.
  static V signed_like(V x, V result) { return result | (x & V(T{-0.0})); }
  static V copysign(V size, V x) { return signed_like(x, fabs(size)); }
  // On NEON, xsimd 8's quotients and roots of floats are only refined estimates.
  static V divide(V a, V b) { return a.data / b.data; }
  static V sqrt(V x) {
#if defined(__aarch64__)
    if constexpr (is_same<T, float>) return vsqrtq_f32(x);
#endif
    return xsimd::sqrt(x);
  }

  static V fma(V a, V b, V c) {
    if constexpr (has_fast_fma) {
      return mul_add(a, b, c);
    } else {
      for (int i = 0; i < simd::lanes<T>; ++i)
        a.data[i] = Lanes<T>::fma(a.data[i], b.data[i], c.data[i]);
      return a;
    }
  }

  /// `result`, but with the scalar f(x...) in the lanes that are `unusual`.
  template <class F, class... X>
  static V mended(V result, typename V::batch_bool_type unusual, F f, X... x) {
    if (!xsimd::any(unusual)) [[likely]]
      return result;
    V exact = result;
    for (int i = 0; i < simd::lanes<T>; ++i) exact.data[i] = f(x.data[i]...);
    return select(unusual, exact, result);
  }

  /// The FMA is exact while a float holds the quotient, which is at most one too great.
  static V fmod(V a, V b) {
    const V size = fabs(b);
    const V quotient = xsimd::trunc(divide(fabs(a), size));
    const V rest = mul_add(-quotient, size, fabs(a));
    const V reach(has_fast_fma ? 1 / std::numeric_limits<T>::epsilon() : 0);
    return mended(
        copysign(select(rest < V(0), rest + size, rest), a), ~((quotient < reach) & (rest == rest)),
        [](T x, T y) { return Lanes<T>::fmod(x, y); }, a, b);
  }

#if defined(__AVX512F__)
  static V scale(V x, V n) {
    if constexpr (is_same<T, float>) {
      return _mm512_scalef_ps(x, n);
    } else {
      return _mm512_scalef_pd(x, n);
    }
  }
#endif

  // Without SSE4.1, xsimd rounds through integers and loses the sign of zero.
  static V floor(V x) { return signed_like(x, xsimd::floor(x)); }
  static V ceil(V x) { return signed_like(x, xsimd::ceil(x)); }
  static V trunc(V x) { return signed_like(x, xsimd::trunc(x)); }
  static V rint(V x) { return signed_like(x, xsimd::nearbyint(x)); }

  // xsimd's expm1 overflows early, and its logarithms mistake subnormal doubles.
  static V expm1(V x) {
    return mended(
        signed_like(x, xsimd::expm1(x)), x > V(is_same<T, float> ? 88 : 709),
        [](T t) { return Lanes<T>::expm1(t); }, x);
  }
  static V log(V x) {
    return mended(xsimd::log(x), is_subnormal(x), [](T t) { return Lanes<T>::log(t); }, x);
  }
  static V log2(V x) {
    return mended(xsimd::log2(x), is_subnormal(x), [](T t) { return Lanes<T>::log2(t); }, x);
  }
  static V log10(V x) { return xsimd::log10(x); }  // Log10 gives it no positive subnormal.
  static V log1p(V x) { return signed_like(x, xsimd::log1p(x)); }

  static V erf(V x) { return xsimd::erf(x); }

 private:
  static auto is_subnormal(V x) { return (x > V(0)) & (x < V(std::numeric_limits<T>::min())); }
};

}  // namespace tilery::detail
