// The descriptor through which the copy engine reads a pipelined partition. The host makes it.
#pragma once

#include <tilery/tile/cuda/panels.hpp>

namespace tilery::detail {

/// A CUtensorMap, and whether it could be made. Without one, threads do the copying.
struct alignas(128) TensorMap {
  uint64 opaque[16];
  bool usable;
};

#if TILERY_HOSTED
/// cuTensorMapEncodeTiled, with int for its enumerations.
using EncodeTiled = int (*)(void* map, int type, uint32 rank, const void* data,
                            const uint64* extents, const uint64* strides, const uint32* box,
                            const uint32* steps, int interleave, int swizzle, int promotion,
                            int fill);

// Values of its enumerations.
inline constexpr int l2_promotion = 2;  // To 128 bytes in the L2 cache.
constexpr int unsigned_type(int bytes) { return bytes / 2; }
constexpr int swizzle_of(Panels panels) { return panels.width() / 64 + 1; }

/// `extents` and `strides` count elements, outermost first. `encode` is null before sm_90. A
/// multicast tile is copied in two halves.
inline TensorMap describe_tensor(EncodeTiled encode, const void* data, int element_bytes, int rank,
                                 const int64* extents, const int64* strides, Panels panels,
                                 bool multicast = false) {
  TensorMap map{};
  if (encode == nullptr || rank > 5 || strides[rank - 1] != 1) return map;
  uint64 lengths[5] = {};
  uint64 pitches[5] = {};
  for (int d = 0; d < rank; ++d) {
    const int64 extent = extents[rank - 1 - d];
    const int64 pitch = extent == 1 ? 16 : strides[rank - 1 - d] * element_bytes;
    if (extent < 1 || extent > (1 << 30) || (d > 0 && (pitch <= 0 || pitch % 16 != 0))) return map;
    lengths[d] = extent;
    pitches[d] = pitch;
  }
  const uint32 box[5] = {static_cast<uint32>(panels.width() / element_bytes),
                         static_cast<uint32>(panels.rows / (multicast ? 2 : 1)), 1, 1, 1};
  const uint32 steps[5] = {1, 1, 1, 1, 1};
  map.usable = reinterpret_cast<uint64>(data) % 16 == 0 &&
               encode(map.opaque, unsigned_type(element_bytes), rank, data, lengths, pitches + 1,
                      box, steps, 0, swizzle_of(panels), l2_promotion, 0) == 0;
  return map;
}
#endif

}  // namespace tilery::detail
