#include "families/matmul/cuda/blocking.hpp"

#include <algorithm>
#include <span>

#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr Blocking warpgroup_tiles[] = {{128, 256, 256}, {256, 128, 256}, {128, 128, 256},
                                        {64, 256, 128},  {64, 128, 128},  {128, 64, 128},
                                        {64, 64, 128}};
constexpr Blocking warp_tiles[] = {{256, 128, 256}, {128, 128, 128}, {128, 64, 128},
                                   {64, 64, 128},   {32, 128, 128},  {32, 32, 128}};
constexpr Blocking double_tiles[] = {
    {128, 128, 256}, {128, 64, 128}, {64, 64, 128}, {32, 128, 128}, {32, 32, 128}};
/// Warps stack along the rows, and FMAs want each thread's share to be about square.
constexpr Blocking thread_tiles[] = {{256, 64, 128}, {128, 64, 128}, {128, 32, 128},
                                     {64, 32, 128},  {32, 128, 128}, {32, 32, 128}};

std::span<const Blocking> tiles_for(const Gemm& gemm, const Machine& machine) {
  if (by_warpgroups(gemm, machine)) return warpgroup_tiles;
  if (gemm.dtype() == DType::float32 && !gemm.tf32) return thread_tiles;
  if (gemm.dtype() == DType::float64) return double_tiles;
  return warp_tiles;
}

/// FMAs in one cycle of a multiprocessor.
double rate_of(const Gemm& gemm, const Machine& machine) {
  if (by_warpgroups(gemm, machine)) return 4096.0 / size_of(gemm.dtype());
  if (size_of(gemm.dtype()) <= 2) return 800;
  return gemm.tf32 ? 400 : 100;
}

/// A thread holds its sums, and the epilogue's operands, which it loads before it multiplies.
bool fits_registers(const Program& program, const Gemm& gemm, const Blocking& tile,
                    const Machine& machine) {
  const int values = tile.rows * tile.columns / tile.threads;
  int bytes = values * size_of(program.steps[0].type);
  if (tile.parts == 1) {
    for (const StridedArray& input : program.inputs) {
      const bool down = side_along(gemm.row_axes, program.shape, input.strides).varies();
      const bool across = side_along(gemm.column_axes, program.shape, input.strides).varies();
      bytes += size_of(input.dtype) * (down && across ? values : across ? tile.columns / 4 : 4);
    }
    for (std::size_t i = 1; i < program.outputs.size(); ++i) {
      bytes += size_of(program.outputs[i].array.dtype) * values;
    }
  }
  const bool roomy = tile.threads == 128 || machine.compute_capability == 90;
  // Of 168 registers, code for sm_100 and later needs more than 40 for its addresses.
  const int tight = machine.compute_capability >= 100 ? 96 : 128;
  return bytes / 4 <= (by_warpgroups(gemm, machine) ? 196 : roomy ? 168 : tight);
}

/// The slowest block's time: in each step it waits for its tensor cores or for the L2 cache.
double cycles_of(const Program& program, const Gemm& gemm, const Blocking& tile,
                 const Machine& machine) {
  constexpr double bytes_a_cycle = 56;
  constexpr double between_steps = 100;
  constexpr double another_kernel = 4000;
  constexpr double cluster_launch = 2000;
  // For each multiprocessor: its share of the memory, and the most that it can draw alone.
  constexpr double memory_bytes_a_cycle = 13;
  constexpr double most_bytes_a_cycle = 18;
  const int pair = tile.multicast ? 2 : 1;
  const auto rows = static_cast<double>(std::min<int64>(tile.rows, gemm.rows));
  const auto columns = static_cast<double>(std::min<int64>(tile.columns, gemm.columns));
  const double area = tile.rows * tile.columns;
  // Two warpgroups fill each other's gaps.
  const double arithmetic =
      area * tile.depth / rate_of(gemm, machine) + between_steps / (tile.threads > 128 ? 4 : 1);
  const double loads = (rows + columns / pair) * tile.depth * size_of(gemm.dtype());
  const double step = std::max(arithmetic, loads / bytes_a_cycle) + loads / bytes_a_cycle / 16;
  const int64 tiles = gemm.matrices() * tile.parts * divide_up<int64>(gemm.columns, tile.columns) *
                      round_up<int64>(divide_up<int64>(gemm.rows, tile.rows), pair);
  const auto waves = static_cast<double>(divide_up<int64>(tiles, machine.multiprocessors));
  const auto steps = static_cast<double>(divide_up<int64>(gemm.depth, tile.depth * tile.parts));
  const double stored = rows * columns * size_of(program.steps[0].type) / bytes_a_cycle;
  const double busy = waves * (steps * step + 300 + stored / 2);
  const auto in_memory = [&](int64 elements, DType dtype) {
    return static_cast<double>(gemm.matrices()) * static_cast<double>(elements) * size_of(dtype) /
           (memory_bytes_a_cycle * machine.multiprocessors);
  };
  const bool shares = !gemm.batch.empty() || gemm.left.windows || gemm.right.windows;
  const double floor =
      shares ? 0 : in_memory((gemm.rows + gemm.columns) * gemm.depth, gemm.dtype());
  const double sums = in_memory(tile.parts * gemm.rows * gemm.columns, program.steps[0].type);
  const double crowding = memory_bytes_a_cycle * machine.multiprocessors /
                          (most_bytes_a_cycle * static_cast<double>(tiles));
  return std::max(busy, floor * std::max(crowding, 1.0) + busy / 8) +
         (tile.multicast ? cluster_launch : 0) + (tile.parts > 1 ? another_kernel + 2 * sums : 0);
}

/// As many parts as give each multiprocessor a tile.
int64 parts_for(const Program& program, const Gemm& gemm, const Blocking& tile,
                const Machine& machine, int64 room) {
  const int64 tiles = gemm.matrices() * divide_up<int64>(gemm.rows, tile.rows) *
                      divide_up<int64>(gemm.columns, tile.columns);
  const int64 bytes = gemm.matrices() * gemm.rows * round_up<int64>(gemm.columns, 4) *
                      size_of(program.steps[0].type);
  const int64 steps = divide_up<int64>(gemm.depth, tile.depth);
  const int64 parts = std::min({machine.multiprocessors / tiles, room / bytes, steps / 2});
  return parts < 2 || program.shape.size() >= max_rank ? 1
                                                       : divide_up(steps, divide_up(steps, parts));
}

}  // namespace

bool by_warpgroups(const Gemm& gemm, const Machine& machine) {
  if (gemm.dtype() != DType::float32) return machine.has_warpgroups_for(gemm.dtype());
  const auto arrives_rounded = [&](const GemmOperand& x) {
    const std::optional<StridedArray> array = x.strided(gemm.batch);
    return array && !x.m_major() && suits_tma(*array);
  };
  return gemm.tf32 && machine.compute_capability == 90 && arrives_rounded(gemm.left) &&
         arrives_rounded(gemm.right);
}

std::string Blocking::configuration() const {
  return join(rows, "x", columns, "x", depth, ", ", threads, " threads",
              multicast ? ", multicast" : "", parts > 1 ? join(", ", parts, " parts") : "");
}

std::vector<Blocking> blockings_for(const Program& program, const Gemm& gemm,
                                    const Machine& machine, int64 room) {
  const bool warpgroups = by_warpgroups(gemm, machine);
  const std::optional<StridedArray> right = gemm.right.strided(gemm.batch);
  std::vector<Blocking> found;
  const auto tiles = tiles_for(gemm, machine);
  for (Blocking tile : tiles) {
    tile.depth = gemm.step_bytes / size_of(gemm.dtype());
    const auto stages = [&] {
      const int bytes = (tile.rows + tile.columns) * tile.depth * size_of(gemm.dtype());
      return stages_that_fit(machine, bytes, warpgroups);
    };
    if (stages() < 3 && tile.depth >= 16 && tile.depth * size_of(gemm.dtype()) == 128) {
      tile.depth /= 2;
    }
    const auto consider = [&](bool multicast, int64 parts) {
      tile.multicast = multicast;
      tile.parts = parts;
      tile.cycles = cycles_of(program, gemm, tile, machine);
      const bool last_resort =
          found.empty() && tile.rows == tiles.back().rows && tile.columns == tiles.back().columns;
      if (last_resort || fits_registers(program, gemm, tile, machine)) found.push_back(tile);
    };
    consider(false, 1);
    if (warpgroups && tile.rows * tile.columns > 128 * 128 && gemm.rows > tile.rows && right &&
        suits_tma(*right)) {
      consider(true, 1);
    }
    if (const int64 parts = parts_for(program, gemm, tile, machine, room); parts > 1) {
      consider(false, parts);
    }
  }
  std::ranges::stable_sort(found, {}, &Blocking::cycles);
  found.resize(std::min<std::size_t>(found.size(), 6));
  return found;
}

}  // namespace tilery::detail::emitter
