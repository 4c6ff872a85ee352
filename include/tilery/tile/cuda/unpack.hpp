// Unpacking 4-bit elements on a GPU. A pipelined tile goes straight into the registers where the
// tensor cores want their left operand, at four instructions for two elements.
#pragma once

#include <tilery/tile/cuda/elementwise.hpp>
#include <tilery/tile/cuda/staged.hpp>
#include <tilery/tile/cuda/warp_ptx.hpp>
#include <tilery/tile/unpack.hpp>

namespace tilery::detail {

template <class ThreadGroup, Spread P, class Result, class X>
TILERY_KERNEL void interleave_values(InRegisters<ThreadGroup, P> /*storage*/, Result& result,
                                     const X& even, const X& odd) {
  TILERY_UNROLL
  for (int v = 0; v < InRegisters<ThreadGroup, P>::values; ++v) {
    result.values_.set(2 * v, even.values_[v]);
    result.values_.set(2 * v + 1, odd.values_[v]);
  }
}

template <class T, class Byte, int Rows, int Bytes, class ThreadGroup>
  requires(is_one_of<T, half, bfloat16> && Rows % 16 == 0)
struct Int4Unpacker<T, Staged<Byte, Shape<Rows, Bytes>, ThreadGroup>> {
  using X = Staged<Byte, Shape<Rows, Bytes>, ThreadGroup>;
  static constexpr int warp_rows = matrix_warps(Rows, 8, ThreadGroup::geometry()).rows;
  using Storage = InRegisters<ThreadGroup, fragment_spread(Rows, 2 * Bytes, {warp_rows, 1},
                                                           ThreadGroup::geometry())>;

  /// The last place of these floats is 1, so a nibble in their low bits is added to them.
  static constexpr uint32 anchors = is_same<T, half> ? 0x64006400 : 0x43004300;
  /// Flipping a signed nibble's top bit adds 8 to it.
  static constexpr int sign = is_signed_integer<Byte> ? 8 : 0;

  template <class Zeros>
  TILERY_KERNEL static auto run(const X& packed, const Zeros& zeros) {
    auto result = twice_as_wide<T, X, Storage>(packed);
    const ThreadCoordOf<decltype(result)> coord;
    const auto& own_zeros = conformed<Storage>(zeros);
    // Lane t of each four has the t-th byte of every word of its rows.
    const uint32 own_byte = gpu::thread_index() % 4 + 0x4440;
    packed.ring_->read_by_threads = true;
    TILERY_UNROLL
    for (int line = 0; line < Rows / 8 / warp_rows; ++line) {
      const int first = line / 2 * (Bytes / 2) + line % 2;
      const auto zero =
          static_cast<uint32>(operand_value<Storage::spread>(own_zeros, 2 * first) & 15);
      const uint32 correction = (anchors | 0x80008000) + (sign + zero) * 0x10001;
      TILERY_UNROLL
      for (int byte = 0; byte < Bytes; byte += 16) {
        const auto vector =
            read_words<16>(X::Stage_::at(packed.data_, coord.point(2 * first)[0], byte));
        TILERY_UNROLL
        for (int w = 0; w < 4; ++w) {
          // The product has the byte's high four bits at the foot of its upper half.
          const uint32 pair = gpu::permute_bytes(vector.word[w], 0, own_byte) * 0x1001;
          result.values_.words[first + byte / 2 + 2 * w] = gpu::add_pairs<T>(
              gpu::mask_and_flip(pair, 0x000f000f, anchors | sign * 0x10001), correction);
        }
      }
    }
    return result;
  }

  /// One instruction multiplies a pair.
  template <class Values, class Scales>
  TILERY_KERNEL static auto scaled(const Values& values, const Scales& scales) {
    auto result = map_zipped([](T /*value*/, T scale) { return scale; }, values, scales);
    TILERY_UNROLL
    for (int w = 0; w < Storage::values / 2; ++w) {
      result.values_.words[w] =
          gpu::multiply_pairs<T>(values.values_.words[w], result.values_.words[w]);
    }
    return result;
  }
};

}  // namespace tilery::detail
