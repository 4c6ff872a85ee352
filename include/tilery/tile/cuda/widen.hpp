// Widening 8-bit codes on a GPU. A pipelined tile goes straight into the registers where the tensor
// cores want their left operand, two elements at a time.
#pragma once

#include <tilery/tile/cuda/staged.hpp>
#include <tilery/tile/cuda/warp_ptx.hpp>
#include <tilery/tile/widen.hpp>

namespace tilery::detail {

template <class T, class Code, int Rows, int Columns, class ThreadGroup>
  requires(is_one_of<T, half, bfloat16> && Rows % 16 == 0)
struct Widener<T, Staged<Code, Shape<Rows, Columns>, ThreadGroup>> {
  using X = Staged<Code, Shape<Rows, Columns>, ThreadGroup>;
  static constexpr int warp_rows = matrix_warps(Rows, 8, ThreadGroup::geometry()).rows;
  using Storage = InRegisters<ThreadGroup, fragment_spread(Rows, Columns, {warp_rows, 1},
                                                           ThreadGroup::geometry())>;

  template <class Scales>
  TILERY_KERNEL static auto run(const X& codes, const Scales& scales) {
    Tile<T, Shape<Rows, Columns>, Storage, Grain<1, 1>> form;
    form.valid_ = codes.valid_;
    auto result = map_zipped([](T /*value*/, T scale) { return scale; }, form, scales);
    const ThreadCoordOf<decltype(result)> coord;
    codes.ring_->read_by_threads = true;
    TILERY_UNROLL
    for (int w = 0; w < Storage::values / 2; ++w) {
      const Point<2> at = coord.point(2 * w);
      const uint32 pair =
          *reinterpret_cast<const uint16*>(X::Stage_::at(codes.data_, at[0], at[1]));
      result.values_.words[w] = gpu::multiply_pairs<T>(widened(pair), result.values_.words[w]);
    }
    return result;
  }

 private:
  TILERY_KERNEL static uint32 widened(uint32 pair) {
    if constexpr (is_same<Code, int8>) {
      // The last place of the anchor is 1, so the seven low bits are added to it. The sign bit is
      // worth -128, and in the same place it adds 128 to the anchor that is taken off again.
      constexpr uint32 anchors = is_same<T, half> ? 0x64006400 : 0x43004300;
      const uint32 bytes = gpu::permute_bytes(pair, 0, 0x4140);
      return gpu::add_pairs<T>((bytes & 0x007f007f) | anchors,
                               (bytes & 0x00800080) | anchors | 0x80008000);
    } else if constexpr (is_same<T, half>) {
      return gpu::widen_to_halves<Code>(pair, 0);
    } else {
      const uint32 halves = gpu::widen_to_halves<Code>(pair, 0);
      return pack<T>(unpack<half>(halves, 0), unpack<half>(halves, 1));
    }
  }
};

}  // namespace tilery::detail
