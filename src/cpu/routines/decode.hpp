// The routine that turns a run of quantised codes with one scale into floats.
#pragma once

#include <algorithm>

#include <tilery/tile/cpu/simd.hpp>

#include "cpu/matrix_routines.hpp"

namespace tilery::detail::evaluator {

/// Each pass over this many values stays in the first-level cache.
inline constexpr int64 decoded_run = 128;

template <class Narrow>
void round_run(int64 count, float* values) {
  Narrow narrow[decoded_run];
  simd::convert(count, +narrow, values);
  simd::convert(count, values, +narrow);
}

/// A uint8 holds two values, the first in its low bits.
template <class Code>
TILERY_DETAIL_FLATTEN void decode(const Codes& run, float* out) {
  constexpr int64 packing = is_same<Code, uint8> ? 2 : 1;
  for (int64 done = 0; done < run.count; done += decoded_run, out += decoded_run) {
    const int64 count = std::min(run.count - done, decoded_run);
    const Code* codes = reinterpret_cast<const Code*>(run.data) + done / packing * run.step;
    Code gathered[decoded_run];
    if (run.step != 1) {
      for (int64 i = 0; i < count / packing; ++i) gathered[i] = codes[i * run.step];
      codes = gathered;
    }
    if constexpr (packing == 2) {
      // A little-endian word then has the two values in order.
      uint16 pairs[decoded_run / 2] = {};
      simd::map([](uint8 code) { return (code | code << 4) & 0x0f0f; }, count / 2, +pairs, codes);
      simd::convert(count, out, reinterpret_cast<const uint8*>(pairs));
    } else {
      simd::convert(count, out, codes);
    }
    simd::map([zero = run.zero, scale = run.scale](float x) { return (x - zero) * scale; }, count,
              out, static_cast<const float*>(out));
    if (run.rounded == DType::bfloat16) round_run<bfloat16>(count, out);
    if (run.rounded == DType::float16) round_run<half>(count, out);
  }
}

}  // namespace tilery::detail::evaluator
