// The descriptor through which TMA reaches a pipelined partition. The host makes it.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/tile/cuda/panels.hpp>

namespace tilery::detail {

/// A CUtensorMap, and whether it could be made. Without one, threads do the copying.
struct alignas(128) TensorMap {
  uint64 opaque[16];
  bool usable;
};

/// What one warp stores at a time.
TILERY_CONSTANT Panels output_box{16, 128};

/// TMA counts dimensions from the innermost.
template <int Rank>
TILERY_KERNEL Array<int, 5> tma_coordinates(const Array<int64, Rank>& origin) {
  Array<int, 5> at{};
  TILERY_UNROLL
  for (int d = 0; d < least(Rank, 5); ++d) at[d] = static_cast<int>(origin[Rank - 1 - d]);
  return at;
}

/// How TMA serves a partition.
enum class Traffic : uint8 {
  load,
  load_once,  ///< Tiles miss the L2 cache, so it also fetches the next tile's part of each row.
  multicast,  ///< Each block of a pair loads half a tile, for both.
  gather,     ///< Threads look its rows up, so it has no map.
  store,
};

#if TILERY_HOSTED
/// cuTensorMapEncodeTiled, with int for its enumerations.
using EncodeTiled = int (*)(void* map, int type, uint32 rank, const void* data,
                            const uint64* extents, const uint64* strides, const uint32* box,
                            const uint32* steps, int interleave, int swizzle, int promotion,
                            int fill);

// These give the values of that function's enumerations.
constexpr int l2_promotion(int bytes) { return bytes / 128 + 1; }
constexpr int unsigned_type(int bytes) { return bytes / 2; }
inline constexpr int float_type = 7;
inline constexpr int tf32_type = 11;
constexpr int swizzle_of(Panels panels) { return panels.width() / 64 + 1; }

/// Some drivers make a faulty map of a tensor that spans less: in the im2col mode, and from sm_100
/// on in any. Threads serve those.
inline constexpr int64 least_safe_span = 128 * 1024;

constexpr bool tma_supports(int compute_capability, int element_bytes, int rank,
                            const int64* extents, const int64* strides) {
  int64 span = 1;
  for (int a = 0; a < rank; ++a) span += (extents[a] - 1) * strides[a];
  return compute_capability >= 100 ? span * element_bytes >= least_safe_span
                                   : compute_capability >= 90;
}

/// Whether a tensor map can describe an array. `extents` and `strides` count elements, outermost
/// first.
inline bool suits_tma(const void* data, int element_bytes, int rank, const int64* extents,
                      const int64* strides, Traffic traffic) {
  if (traffic == Traffic::gather || rank > 5 || strides[rank - 1] != 1) return false;
  // Rows must be whole vectors, so that nothing depends on how TMA treats one that the edge cuts.
  if (traffic == Traffic::store && extents[rank - 1] * element_bytes % 16 != 0) return false;
  for (int a = 0; a < rank; ++a) {
    if (extents[a] < 1 || extents[a] > (1 << 30)) return false;
    if (a == rank - 1 || extents[a] == 1) continue;
    const int64 pitch = strides[a] * element_bytes;
    if (pitch <= 0 || pitch % 16 != 0 || pitch >> 40 != 0) return false;
  }
  return reinterpret_cast<uint64>(data) % 16 == 0;
}

/// `encode` is null unless `tma_supports`. With `as_tf32`, floats are rounded to nearest even on
/// their way in.
inline TensorMap describe_tensor(EncodeTiled encode, const void* data, int element_bytes, int rank,
                                 const int64* extents, const int64* strides, Panels panels,
                                 Traffic traffic, bool as_tf32 = false) {
  TensorMap map{};
  if (encode == nullptr || !suits_tma(data, element_bytes, rank, extents, strides, traffic))
    return map;
  if (traffic == Traffic::multicast) panels.rows /= 2;
  if (traffic == Traffic::store) panels = output_box;
  uint64 lengths[5] = {};
  uint64 pitches[5] = {};
  for (int d = 0; d < rank; ++d) {
    lengths[d] = extents[rank - 1 - d];
    pitches[d] = lengths[d] == 1 ? 16 : strides[rank - 1 - d] * element_bytes;
  }
  const uint32 box[5] = {static_cast<uint32>(panels.width() / element_bytes),
                         static_cast<uint32>(panels.rows), 1, 1, 1};
  const uint32 steps[5] = {1, 1, 1, 1, 1};
  // The type of an output matters only where TMA adds, which it does to floats.
  const bool adds = traffic == Traffic::store && element_bytes == 4;
  const int type = as_tf32 ? tf32_type : adds ? float_type : unsigned_type(element_bytes);
  map.usable =
      encode(map.opaque, type, rank, data, lengths, pitches + 1, box, steps, 0, swizzle_of(panels),
             l2_promotion(traffic == Traffic::load_once ? 256 : 128), 0) == 0;
  return map;
}
#endif

}  // namespace tilery::detail
