// Packs operands for the dot units, with AVX-512.
#pragma once

#include <immintrin.h>

#include <algorithm>
#include <cstring>

#include <tilery/tile/cpu/simd.hpp>

#include "cpu/dot_units.hpp"
#include "cpu/routines/pack.hpp"

namespace tilery::detail::evaluator {

using Line = __m512i;

/// The first `count` bits. The count may lie outside [0, 64].
inline uint64 first_bits(int64 count) {
  return count >= 64 ? ~uint64{0} : (uint64{1} << std::max<int64>(count, 0)) - 1;
}

// A format says what a summary holds, and how the right operand is stored.

/// The dot units take subnormal numbers for zero. So a summary has the least magnitude that is not
/// zero, less one bit, from which `is_safe` tells whether any could arise.
struct Bfloat16Words {
  using Bits = uint16;
  static Line empty_summary() { return _mm512_set1_epi16(-1); }
  static Line summarised(Line summary, Line words) {
    const Line magnitudes = _mm512_and_si512(words, _mm512_set1_epi16(0x7fff));
    return _mm512_min_epu16(summary, _mm512_sub_epi16(magnitudes, _mm512_set1_epi16(1)));
  }
  static Line finished(Line summary) { return summary; }
  static Line stored(Line words) { return words; }

  /// The least biased exponent under `count` summaries that are `pitch` bytes apart.
  static int least_exponent(const std::byte* summary, int64 count, int64 pitch) {
    Line least = empty_summary();
    for (int64 i = 0; i < count; ++i)
      least = _mm512_min_epu16(least, _mm512_load_si512(summary + i * pitch));
    least = _mm512_min_epu16(least, _mm512_slli_epi32(least, 16));
    return static_cast<int>((_mm512_reduce_min_epu32(least) >> 16) + 1) >> 7;
  }
  /// Every product, and so every sum, is a multiple of the product of the operands' last places.
  static bool is_safe(int left, int right) {
    constexpr int last_place = 127 + 7;
    return left > 0 && right > 0 && left + right - 2 * last_place >= -126;
  }
};

/// AVX-512 multiplies unsigned bytes by signed ones, so the right operand is stored with 128 added.
/// A row's summary is what that adds to each of its sums, negated, in every lane.
struct Int8Words {
  using Bits = uint8;
  static Line empty_summary() { return _mm512_setzero_si512(); }
  static Line summarised(Line summary, Line words) {
    const Line pairs = _mm512_maddubs_epi16(_mm512_set1_epi8(1), words);
    return _mm512_add_epi32(summary, _mm512_madd_epi16(pairs, _mm512_set1_epi16(-128)));
  }
  static Line finished(Line summary) { return _mm512_set1_epi32(_mm512_reduce_add_epi32(summary)); }
  static Line stored(Line words) { return _mm512_xor_si512(words, _mm512_set1_epi8(-128)); }
};

template <class Format>
void copy_rows(const Block& from, std::byte* out, int64 pitch) {
  using Bits = typename Format::Bits;
  constexpr int64 size = sizeof(Bits);
  const Bits* in = if_aligned<Bits>(from.data);
  if (from.step != size && from.pitch == size && in != nullptr) {
    return simd::transpose(from.columns, from.rows, reinterpret_cast<Bits*>(out), pitch / size, in,
                           from.step / size);
  }
  const int64 bytes = from.columns * size;
  for (int64 i = 0; i < from.rows; ++i, out += pitch) {
    if (from.step != size) {
      for (int64 j = 0; j < from.columns; ++j) std::memcpy(out + j * size, from.at(i, j), size);
      continue;
    }
    const std::byte* const row = from.at(i, 0);
    int64 at = 0;
    for (; at + line_bytes <= bytes; at += line_bytes)
      _mm512_storeu_si512(out + at, _mm512_loadu_si512(row + at));
    if (const uint64 rest = first_bits(bytes - at))
      _mm512_mask_storeu_epi8(out + at, rest, _mm512_maskz_loadu_epi8(rest, row + at));
  }
}

template <class Format>
void seal_rows(std::byte* row, int64 rows, int64 depth, int64 pitch) {
  const int64 bytes = depth * int64{sizeof(typename Format::Bits)};
  const int64 last = (bytes - 1) / line_bytes * line_bytes;
  const uint64 kept = first_bits(bytes - last);
  for (int64 i = 0; i < rows; ++i, row += pitch) {
    const Line end = _mm512_maskz_mov_epi8(kept, _mm512_load_si512(row + last));
    Line summary = Format::summarised(Format::empty_summary(), end);
    for (int64 at = 0; at < last; at += line_bytes)
      summary = Format::summarised(summary, _mm512_load_si512(row + at));
    _mm512_store_si512(row + last, end);
    _mm512_store_si512(row + last + line_bytes, Format::finished(summary));
  }
}

/// Each round interleaves the upper half of the lines with the lower half, and four swap the axes.
inline void transpose_words(Line (&lines)[words_in_line]) {
  const Line low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const Line high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
  TILERY_DETAIL_UNROLL
  for (int round = 0; round < 4; ++round) {
    Line mixed[words_in_line];
    TILERY_DETAIL_UNROLL
    for (int i = 0; i < words_in_line; ++i)
      mixed[i] = _mm512_permutex2var_epi32(lines[i / 2], i % 2 == 0 ? low : high, lines[i / 2 + 8]);
    TILERY_DETAIL_UNROLL
    for (int i = 0; i < words_in_line; ++i) lines[i] = mixed[i];
  }
}

/// The lines of a panel for at most 16 columns and 64 bytes of depth, which is contiguous.
template <int Size>
void words_along(const Block& from, Line (&lines)[words_in_line]) {
  const uint64 valid = first_bits(from.columns * Size);
  TILERY_DETAIL_UNROLL
  for (int i = 0; i < words_in_line; ++i) {
    lines[i] = _mm512_maskz_loadu_epi8(i < from.rows ? valid : 0, from.at(i, 0));
    __builtin_prefetch(from.at(i + words_in_line, 0), 0, 2);
  }
  transpose_words(lines);
}

/// The same where the columns are contiguous.
template <int Size>
void words_across(const Block& from, Line (&lines)[words_in_line]) {
  const auto valid = static_cast<__mmask16>(first_bits(from.rows));
  TILERY_DETAIL_UNROLL
  for (int i = 0; i < words_in_line; ++i) {
    lines[i] = _mm512_setzero_si512();
    TILERY_DETAIL_UNROLL
    for (int part = 0; part < 4 / Size; ++part) {
      const int k = i * 4 / Size + part;
      const __mmask16 own = k < from.columns ? valid : 0;
      const Line wide = Size == 2
                            ? _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(own, from.at(0, k)))
                            : _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(own, from.at(0, k)));
      lines[i] = _mm512_or_si512(lines[i], _mm512_slli_epi32(wide, part * Size * 8));
    }
  }
}

template <class Format>
TILERY_DETAIL_FLATTEN void pack_square(const Block& from, std::byte* out, std::byte* summary_at,
                                       bool is_first) {
  constexpr int size = sizeof(typename Format::Bits);
  Line lines[words_in_line];
  from.step == size ? words_along<size>(from, lines) : words_across<size>(from, lines);
  Line summary = is_first ? Format::empty_summary() : _mm512_load_si512(summary_at);
  TILERY_DETAIL_UNROLL
  for (int i = 0; i < words_in_line; ++i) {
    if constexpr (size == 2) summary = Format::summarised(summary, lines[i]);
    _mm512_store_si512(out + i * line_bytes, Format::stored(lines[i]));
  }
  _mm512_store_si512(summary_at, summary);
}

template <class Format>
void pack_word_panels(const Block& from, std::byte* out) {
  constexpr int64 size = sizeof(typename Format::Bits);
  constexpr int64 deep = line_bytes / size;
  const int64 pitch = panel_bytes(from.columns * size);
  const int64 panels = divide_up(from.rows, words_in_line);
  const int64 steps = divide_up(from.columns, deep);
  // The inner loop runs along memory.
  const bool along = from.step == size;
  for (int64 outer = 0; outer < (along ? panels : steps); ++outer) {
    for (int64 inner = 0; inner < (along ? steps : panels); ++inner) {
      const int64 panel = along ? outer : inner;
      const int64 step = along ? inner : outer;
      Block square{from.at(panel * words_in_line, step * deep),
                   std::min(from.rows - panel * words_in_line, words_in_line),
                   std::min(from.columns - step * deep, deep), from.pitch, from.step};
      alignas(line_bytes) std::byte gathered[words_in_line * line_bytes];
      if (!along && from.pitch != size) {
        copy_rows<Format>(square, gathered, line_bytes);
        square = {gathered, square.rows, square.columns, line_bytes, size};
      }
      std::byte* const own = out + panel * pitch;
      pack_square<Format>(square, own + step * words_in_line * line_bytes, own + pitch - line_bytes,
                          step == 0);
    }
  }
}

}  // namespace tilery::detail::evaluator
