// The emulated TMA: tensor maps, and the copies through them.
#include "support/emulator_hopper.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "support/emulator_machine.hpp"

namespace emulator {
namespace {

using tilery::detail::require;
namespace gpu = tilery::detail::gpu;

using Place = std::array<int64, 5>;

/// What stands in a CUtensorMap's 128 bytes. Dimensions count from the innermost.
struct Map {
  uint8* data;
  uint64 strides[5];
  uint32 extents[5];
  uint32 rank;
  uint32 element_bytes;
  bool as_tf32;
  bool of_floats;
  uint32 columns;
  uint32 rows;
  // In the im2col mode, the corners of windows run from `first` to `last`, along x and y.
  int first[2];
  int last[2];
  int steps[2];

  [[nodiscard]] uint32 width() const { return columns * element_bytes; }

  /// Null outside the tensor.
  [[nodiscard]] uint8* element(const Place& at) const {
    uint8* address = data;
    for (uint32 d = 0; d < rank; ++d) {
      if (at[d] < 0 || at[d] >= extents[d]) return nullptr;
      address += at[d] * strides[d];
    }
    return address;
  }

  /// The shared address of an element of the box that starts at `start`.
  [[nodiscard]] uint32 in_box(uint32 start, uint32 row, uint32 column) const {
    require(start % 128 == 0, "TMA: a box is misaligned in shared memory");
    return swizzled(start + row * width() + column * element_bytes, width());
  }
};
static_assert(sizeof(Map) <= 128);

Map read_map(const void* bytes) {
  Map map{};
  std::memcpy(&map, bytes, sizeof map);
  return map;
}

/// Refuses what the driver does, and also the boxes that do not fill their swizzle.
int encode(void* bytes, Map map, int type, const uint64* extents, const uint64* strides,
           int swizzle) {
  map.as_tf32 = type == tilery::detail::tf32_type;
  map.of_floats = type == tilery::detail::float_type;
  map.element_bytes = map.as_tf32 || map.of_floats ? 4 : type == 0 ? 1 : 2 * type;
  bool sound = std::bit_cast<uint64>(map.data) % 16 == 0 && map.width() == 16U << swizzle;
  for (uint32 d = 0; d < map.rank; ++d) {
    map.extents[d] = extents[d];
    map.strides[d] = d == 0 ? map.element_bytes : strides[d - 1];
    sound = sound && extents[d] > 0 && (d == 0 || map.strides[d] % 16 == 0);
  }
  std::memcpy(bytes, &map, sizeof map);
  return sound ? 0 : 1;
}

/// Starts to copy a box, whose rows start at these places, into one block of the cluster.
void load_rows(const Map& map, const std::vector<Place>& rows, void* to, uint64* barrier,
               int rank) {
  require(rows[0][0] * map.element_bytes % 16 == 0, "TMA: a box starts inside a 16-byte vector");
  uint8* const shared = machine->blocks.at(rank).shared;
  const uint32 start = gpu::shared_address(to);
  const uint32 bytes = map.rows * map.width();
  std::memset(shared + start, 0xff, bytes);
  MemoryBarrier& state = machine->memory_barriers.at(gpu::in_block(barrier, rank));
  state.landings[state.phase].emplace_back([=] {
    for (uint32 row = 0; row < map.rows; ++row) {
      Place at = rows[row];
      for (uint32 column = 0; column < map.columns; ++column, ++at[0]) {
        uint64 value = 0;
        if (const uint8* from = map.element(at)) std::memcpy(&value, from, map.element_bytes);
        if (map.as_tf32 && (value & 0x7fffffff) < 0x7f800000) value += 0xfff + (value >> 13 & 1);
        std::memcpy(shared + map.in_box(start, row, column), &value, map.element_bytes);
      }
    }
  });
  state.count(0, -int64{bytes});
}

std::vector<Place> rows_of_box(const Map& map, const int* at) {
  std::vector<Place> rows;
  for (int64 row = 0; row < map.rows; ++row)
    rows.push_back({at[0], at[1] + row, at[2], at[3], at[4]});
  return rows;
}

Map map_of(const void* data, uint32 rank, uint32 columns, uint32 rows) {
  Map map{};
  map.data = static_cast<uint8*>(const_cast<void*>(data));
  map.rank = rank;
  map.columns = columns;
  map.rows = rows;
  return map;
}

}  // namespace

int encode_tiled(void* map, int type, uint32 rank, const void* data, const uint64* extents,
                 const uint64* strides, const uint32* box, const uint32* /*steps*/,
                 int /*interleave*/, int swizzle, int /*promotion*/, int /*fill*/) {
  if (box[1] > 256) return 1;
  return encode(map, map_of(data, rank, box[0], box[1]), type, extents, strides, swizzle);
}

int encode_im2col(void* map, int type, uint32 rank, const void* data, const uint64* extents,
                  const uint64* strides, const int* first, const int* last, uint32 channels,
                  uint32 pixels, const uint32* steps, int /*interleave*/, int swizzle,
                  int /*promotion*/, int /*fill*/) {
  Map made = map_of(data, rank, channels, pixels);
  for (int d = 0; d < 2; ++d) {
    made.first[d] = first[d];
    made.last[d] = static_cast<int>(extents[d + 1]) - 1 + last[d];
    made.steps[d] = static_cast<int>(steps[d + 1]);
  }
  return encode(map, made, type, extents, strides, swizzle);
}

void load_box(void* to, const void* bytes, const int* at, uint64* barrier, bool to_pair) {
  const Map map = read_map(bytes);
  const int own = machine->current->block;
  load_rows(map, rows_of_box(map, at), to, barrier, own);
  if (to_pair) load_rows(map, rows_of_box(map, at), to, barrier, 1 - own);
}

void store_box(const void* bytes, const int* at, uint32 from, bool adds) {
  const Map map = read_map(bytes);
  require(!adds || map.of_floats, "TMA: only sums of floats are emulated");
  Groups& stores = machine->current->stores;
  stores.open.emplace_back([map, from, adds, rows = rows_of_box(map, at)] {
    for (uint32 row = 0; row < map.rows; ++row) {
      Place place = rows[row];
      for (uint32 column = 0; column < map.columns; ++column, ++place[0]) {
        uint8* const to = map.element(place);
        const uint8* const source = own_block().shared + map.in_box(from, row, column);
        if (to != nullptr && adds) {
          *reinterpret_cast<float*>(to) += *reinterpret_cast<const float*>(source);
        } else if (to != nullptr) {
          std::memcpy(to, source, map.element_bytes);
        }
      }
    }
  });
  stores.commit();
}

void finish_stores(int later) { machine->current->stores.finish_all_but(later); }

}  // namespace emulator

namespace tilery::detail::gpu::inline hopper {

using emulator::machine;

void expect_bytes(uint64* barrier, uint32 bytes) {
  machine->memory_barriers.at(barrier).count(1, bytes);
}

void arrive_for_warp(bool speaks, uint64* barrier) {
  arrive_in_block(speaks, barrier, machine->current->block, warp_size);
}

void arrive_in_block(bool speaks, uint64* barrier, uint32 rank, uint32 count) {
  // A lane speaks for its warp only where the hardware has the warp converged.
  if (count > 1) warp_barrier();
  if (speaks) machine->memory_barriers.at(in_block(barrier, rank)).count(static_cast<int>(count));
}

bool elect_lane() {
  warp_barrier();
  return thread_index() % warp_size == 0;
}

void tma_load_im2col(void* to, const void* bytes, const Array<int, 4>& at,
                     const Array<uint16, 2>& tap, uint64* barrier) {
  const emulator::Map map = emulator::read_map(bytes);
  std::vector<emulator::Place> rows;
  for (Array<int, 3> corner{{at[1], at[2], at[3]}}; rows.size() < map.rows;) {
    rows.push_back({at[0], corner[0] + tap[0], corner[1] + tap[1], corner[2]});
    int d = 0;
    for (; d < 2 && (corner[d] += map.steps[d]) > map.last[d]; ++d) corner[d] = map.first[d];
    if (d == 2) ++corner[2];
  }
  emulator::load_rows(map, rows, to, barrier, machine->current->block);
}

void store_blocks(uint32 row, const uint32* words) {
  require(row % 16 == 0, "stmatrix: a row is misaligned");
  const auto& rows = emulator::across_warp(row);
  const auto lane = static_cast<int>(thread_index() % warp_size);
  for (int i = 0; i < 4; ++i) {
    const uint64 address = rows[8 * i + lane / 4] + uint64{4} * (lane % 4);
    std::memcpy(emulator::own_block().shared + address, words + i, 4);
  }
}

}  // namespace tilery::detail::gpu::inline hopper
