// convert_batch: one batch of floats to or from half or bfloat16, where x86 can do better than a
// compiler does with the portable code.
#pragma once

#include <tilery/core/floats.hpp>
#include <tilery/tile/cpu/simd_batch.hpp>

namespace tilery::detail::simd::inline TILERY_DETAIL_SET {

template <class To, class From>
void convert_batch(To* out, const From* in) = delete;

#if defined(__AVX512F__) || (defined(__AVX2__) && defined(__F16C__))
#if defined(__AVX512F__)
using Codes = __m256i;
inline __m512 from_halves(Codes codes) { return _mm512_cvtph_ps(codes); }
inline Codes to_halves(__m512 x) { return _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }
inline __m512i to_words(Codes codes) { return _mm512_cvtepu16_epi32(codes); }
inline Codes from_words(__m512i words) { return _mm512_cvtepi32_epi16(words); }
#else
using Codes = __m128i;
inline __m256 from_halves(Codes codes) { return _mm256_cvtph_ps(codes); }
inline Codes to_halves(__m256 x) { return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }
inline __m256i to_words(Codes codes) { return _mm256_cvtepu16_epi32(codes); }
inline Codes from_words(__m256i words) {
  return _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
}
#endif

inline Codes load_codes(const void* in) {
  Codes codes;
  __builtin_memcpy(&codes, in, sizeof(Codes));
  return codes;
}

inline void store_codes(void* out, Codes codes) { __builtin_memcpy(out, &codes, sizeof(Codes)); }

inline void convert_batch(float* out, const half* in) {
  simd::store(out, Batch<float>(from_halves(load_codes(in))));
}

inline void convert_batch(half* out, const float* in) {
  store_codes(out, to_halves(simd::load(in)));
}

inline void convert_batch(float* out, const bfloat16* in) {
  simd::store(out, Lanes<Batch<float>>::from_word(Batch<uint32>(to_words(load_codes(in))) << 16));
}

inline void convert_batch(bfloat16* out, const float* in) {
  using L = Lanes<Batch<float>>;
  using Words = Batch<uint32>;
  const Batch<float> x = simd::load(in);
  const Words bits =
      L::to_word(L::select(x == x, x, L::from_word(Words(Bfloat16Format::nan << 16))));
  store_codes(out, from_words((bits + Words(0x7fffU) + ((bits >> 16) & Words(1U))) >> 16));
}
#endif

}  // namespace tilery::detail::simd::inline TILERY_DETAIL_SET
