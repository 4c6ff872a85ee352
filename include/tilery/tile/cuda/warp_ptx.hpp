// PTX for a warp's tensor core (sm_80). Outside device code it is only declared, as in
// intrinsics.hpp.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/convert.hpp>
#include <tilery/tile/cuda/async.hpp>
#include <tilery/tile/cuda/features.hpp>

namespace tilery::detail::gpu {

inline constexpr bool has_warp_mma = TILERY_DETAIL_SM >= 80;

/// A register of an operand: four 8-bit integers, two 16-bit floats, a TF32 or a double.
template <class T>
using MatrixWord = If<is_same<T, double>, double, uint32>;
template <class T>
using MatrixSum = If<is_integer<T>, int32, Widened<T>>;

#if defined(__CUDA_ARCH__)

/// Reads N blocks of 8 rows of 16 bytes. Lane 8i + r points to row r of block i, and lane 4r + c
/// gets word c of row r of each. `Transposed` first transposes the blocks' 16-bit elements.
template <int N, bool Transposed>
__device__ __forceinline__ Array<uint32, N> load_blocks(const void* row) {
  Array<uint32, N> w;
#define TILERY_DETAIL_LOAD(form)                                                            \
  if constexpr (N == 4) {                                                                   \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])                           \
                 : "r"(shared_address(row))                                                 \
                 : "memory");                                                               \
  } else if constexpr (N == 2) {                                                            \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" form ".shared.b16 {%0, %1}, [%2];"         \
                 : "=r"(w[0]), "=r"(w[1])                                                   \
                 : "r"(shared_address(row))                                                 \
                 : "memory");                                                               \
  } else {                                                                                  \
    asm volatile("ldmatrix.sync.aligned.m8n8.x1" form ".shared.b16 {%0}, [%1];"             \
                 : "=r"(w[0])                                                               \
                 : "r"(shared_address(row))                                                 \
                 : "memory");                                                               \
  }
  if constexpr (Transposed) {
    TILERY_DETAIL_LOAD(".trans")
  } else {
    TILERY_DETAIL_LOAD("")
  }
#undef TILERY_DETAIL_LOAD
  return w;
}

/// d (16, 8) += a (16, K) * b (K, 8), where K is 32 for 8-bit integers, 16 for 16-bit floats, and 8
/// for TF32 (T = float) and double. Lane 4g + t has in a[2h + i] row g + 8i, and in b[h] column g,
/// both at the t-th quarter of the h-th half of K. In d[2i + j] it has row g + 8i and column 2t +
/// j.
template <class T>
__device__ __forceinline__ void warp_mma(MatrixSum<T>* d, Array<MatrixWord<T>, 4> a,
                                         Array<MatrixWord<T>, 2> b) {
#define TILERY_DETAIL_MMA(k, sum, type, sums, words)                                \
  asm volatile("mma.sync.aligned.m16n8" k ".row.col." sum "." type "." type "." sum \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"   \
               : sums(d[0]), sums(d[1]), sums(d[2]), sums(d[3])                     \
               : words(a[0]), words(a[1]), words(a[2]), words(a[3]), words(b[0]), words(b[1]))
  if constexpr (is_same<T, half>) {
    TILERY_DETAIL_MMA("k16", "f32", "f16", "+f", "r");
  } else if constexpr (is_same<T, bfloat16>) {
    TILERY_DETAIL_MMA("k16", "f32", "bf16", "+f", "r");
  } else if constexpr (is_same<T, int8>) {
    TILERY_DETAIL_MMA("k32", "s32", "s8", "+r", "r");
  } else if constexpr (is_same<T, uint8>) {
    TILERY_DETAIL_MMA("k32", "s32", "u8", "+r", "r");
  } else if constexpr (is_same<T, float>) {
    TILERY_DETAIL_MMA("k8", "f32", "tf32", "+f", "r");
  } else if constexpr (TILERY_DETAIL_SM >= 90) {
    TILERY_DETAIL_MMA("k8", "f64", "f64", "+d", "d");
  } else {
    TILERY_UNROLL
    for (int i = 0; i < 4; ++i) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                   : "+d"(d[i % 2 * 2]), "+d"(d[i % 2 * 2 + 1])
                   : "d"(a[i]), "d"(b[i / 2]));
    }
  }
#undef TILERY_DETAIL_MMA
}

/// To nearest: the tensor core itself would truncate. Ties go to even where that is one
/// instruction, and otherwise away from zero, which takes two.
__device__ __forceinline__ uint32 round_to_tf32(float value) {
  uint32 word;
#if TILERY_DETAIL_SM >= 90
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(word) : "f"(value));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(value));
#endif
  return word;
}

/// Bytes 2 * pair and 2 * pair + 1 of a word, as the high bytes of its two halves.
__device__ __forceinline__ uint32 spread_bytes(uint32 word, int pair) {
  return __byte_perm(word, 0, pair == 0 ? 0x1404 : 0x3424);
}

/// word & mask ^ flips. Written so, it would take two instructions for two constants.
__device__ __forceinline__ uint32 mask_and_flip(uint32 word, uint32 mask, uint32 flips) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(mask), "r"(flips));
  return word;
}

/// The sums of two pairs of 16-bit floats. Before sm_90 bfloat16 has an FMA, but no addition.
template <class T>
__device__ __forceinline__ uint32 add_pairs(uint32 a, uint32 b) {
  if constexpr (is_same<T, half>) {
    asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(0x3f803f80), "r"(b));
  }
  return a;
}

/// Their products. Adding -0 changes nothing.
template <class T>
__device__ __forceinline__ uint32 multiply_pairs(uint32 a, uint32 b) {
  if constexpr (is_same<T, half>) {
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(0x80008000));
  }
  return a;
}

#else

template <int N, bool Transposed>
Array<uint32, N> load_blocks(const void* row);
template <class T>
void warp_mma(MatrixSum<T>* d, Array<MatrixWord<T>, 4> a, Array<MatrixWord<T>, 2> b);

inline uint32 round_to_tf32(float value) {
  const auto word = bit_cast<uint32>(value);
  return (word & 0x7fffffff) < 0x7f800000 ? word + 0x1000 : word;
}

inline uint32 spread_bytes(uint32 word, int pair) {
  word >>= 16 * pair;
  return (word & 0xff) << 8 | (word & 0xff00) << 16;
}

inline uint32 mask_and_flip(uint32 word, uint32 mask, uint32 flips) {
  return (word & mask) ^ flips;
}

template <class T>
uint32 add_pairs(uint32 a, uint32 b) {
  return pack<T>(unpack<T>(a, 0) + unpack<T>(b, 0), unpack<T>(a, 1) + unpack<T>(b, 1));
}
template <class T>
uint32 multiply_pairs(uint32 a, uint32 b) {
  return pack<T>(unpack<T>(a, 0) * unpack<T>(b, 0), unpack<T>(a, 1) * unpack<T>(b, 1));
}

#endif

/// The low (0) or high (1) pair of a word's four fp8, exactly, as halves.
template <class T>
TILERY_KERNEL uint32 widen_to_halves(uint32 word, int pair) {
  if constexpr (is_same<T, float8_e5m2>) {
    return spread_bytes(word, pair);
  } else {
#if defined(__CUDA_ARCH__) && TILERY_DETAIL_SM >= 89
    uint16 pairs[2];
    asm("mov.b32 {%0, %1}, %2;" : "=h"(pairs[0]), "=h"(pairs[1]) : "r"(word));
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(word) : "h"(pairs[pair]));
    return word;
#else
    // The exponent's bias is 8 less than half's. Only NaN's magnitude, all ones, carries.
    const uint32 codes = spread_bytes(word, pair);
    const uint32 magnitudes = codes >> 1 & 0x3f803f80;
    const uint32 not_numbers = (magnitudes + 0x00800080) & 0x40004000;
    constexpr uint32 twice_256 = 0x5c005c00;
    return multiply_pairs<half>((codes & 0x80008000) | magnitudes | not_numbers, twice_256);
#endif
  }
}

}  // namespace tilery::detail::gpu
