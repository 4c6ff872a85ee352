#include "families/matmul/cuda/blocking.hpp"

#include <algorithm>
#include <bit>

#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

using Loop = Gemm::Loop;
using Tiles = std::vector<Blocking>;

/// The weights are the rows, so the columns can be as few as the tokens are.
Tiles dequantizing_tiles(const Gemm& gemm) {
  const int columns =
      static_cast<int>(std::bit_ceil<uint64>(std::clamp<int64>(gemm.columns, 8, 128)));
  Tiles tiles = {{128, columns, 256}};
  if (columns <= 64) tiles.push_back({256, columns, 512});
  if (columns >= 64) tiles.push_back({128, columns / 2, 256});
  tiles.push_back({64, std::min(columns, 64), 128});
  return tiles;
}

Tiles tiles_for(const Gemm& gemm, const Machine& machine) {
  if (gemm.loop == Loop::dequantize) return dequantizing_tiles(gemm);
  if (by_warpgroups(gemm, machine)) {
    // Sides of 192 fill the last wave where powers of two would leave much of it empty.
    return {{128, 256, 256}, {256, 128, 256},       {128, 192, 256}, {192, 192, 384},
            {128, 128, 256}, {128, 128, 256, true}, {64, 256, 128},  {64, 128, 128},
            {128, 64, 128},  {64, 64, 128}};
  }
  // Warps stack along the rows, and FMAs want each thread's share to be about square.
  if (gemm.dtype() == DType::float32 && gemm.loop != Loop::tf32) {
    return {{256, 64, 128}, {128, 64, 128}, {128, 32, 128},
            {64, 32, 128},  {32, 128, 128}, {32, 32, 128}};
  }
  if (gemm.dtype() == DType::float64)
    return {{128, 128, 256}, {128, 64, 128}, {64, 64, 128}, {32, 128, 128}, {32, 32, 128}};
  return {{256, 128, 256}, {128, 128, 128}, {128, 64, 128},
          {64, 64, 128},   {32, 128, 128},  {32, 32, 128}};
}

/// FMAs in one cycle of a multiprocessor.
double rate_of(const Gemm& gemm, const Machine& machine) {
  constexpr int split_products = 6;
  if (by_warpgroups(gemm, machine))
    return 4096.0 / size_of(gemm.dtype()) / (gemm.loop == Loop::split_float ? split_products : 1);
  if (size_of(gemm.dtype()) <= 2) return 800;
  return gemm.loop == Loop::tf32 ? 400 : 100;
}

/// Whether each step is summed apart, and then added to the total.
bool has_two_sums(const Gemm& gemm) {
  return gemm.loop == Loop::split_float || gemm.loop == Loop::promote;
}

/// A thread holds its sums, and the epilogue's operands, which it loads before it multiplies. With
/// pieces it holds those of two.
bool fits_registers(const Program& program, const Gemm& gemm, const Blocking& tile,
                    const Machine& machine) {
  const int sums = tile.rows * tile.columns / tile.team();
  const int values = tile.epilogue_rows() * tile.epilogue_columns() / tile.team();
  int bytes = sums * size_of(program.steps[0].type) * (has_two_sums(gemm) ? 2 : 1);
  if (gemm.loop == Loop::dequantize) bytes += tile.rows * tile.depth / tile.threads * 2;
  if (gemm.loop == Loop::promote && gemm.right.scales && gemm.right.scales->outer == 1)
    bytes += 2 * tile.columns;
  if (tile.parts == 1 && !adds_by_tma(program, gemm, machine)) {
    for (const StridedArray& input : program.inputs) {
      const bool down = side_along(gemm.row_axes, program.shape, input.strides).varies();
      const bool across = side_along(gemm.column_axes, program.shape, input.strides).varies();
      bytes += (tile.in_pieces ? 2 : 1) * size_of(input.dtype) *
               (down && across ? values
                : across       ? tile.epilogue_columns() / 4
                               : 4);
    }
    for (std::size_t i = 1; !tile.in_pieces && i < program.outputs.size(); ++i) {
      bytes += size_of(program.outputs[i].array.dtype) * values;
    }
  }
  if (tile.threads > 256)
    return machine.compute_capability == 90 && bytes / 4 <= (tile.threads == 384 ? 120 : 64);
  const bool roomy = tile.threads == 128 || machine.compute_capability == 90;
  // Of 168 registers, code for sm_100 and later needs more than 40 for its addresses.
  const int tight = machine.compute_capability >= 100 ? 96 : 128;
  return bytes / 4 <= (by_warpgroups(gemm, machine) ? 196 : roomy ? 168 : tight);
}

/// A tile cannot span two blocks of scales.
bool fits_scales(const GemmOperand& x, int extent) {
  return !x.scales || x.scales->outer == 1 || x.scales->outer % extent == 0;
}

/// Of all matrices and parts. A group's last tile of rows is half full on average.
int64 tile_count(const Gemm& gemm, const Blocking& tile) {
  const int64 across = divide_up<int64>(gemm.columns, tile.columns);
  if (gemm.groups_rows()) {
    const int64 groups = std::min(gemm.groups->count(), gemm.rows);
    return std::max(gemm.rows / tile.rows + groups / 2, groups) * across;
  }
  return gemm.matrices() * tile.parts * across *
         round_up<int64>(divide_up<int64>(gemm.rows, tile.rows), tile.multicast ? 2 : 1);
}

/// Whether each warp can store its own part of the results, with no scratch memory.
bool stores_by_warps(const Program& program, const Gemm& gemm) {
  const auto lies_well = [&](const Output& output) {
    const Side columns = side_along(gemm.column_axes, program.shape, output.array.strides);
    return columns.linear() && columns.fastest_stride() == 1 &&
           side_along(gemm.row_axes, program.shape, output.array.strides).linear();
  };
  return gemm.loop != Loop::dequantize && gemm.columns > 1 &&
         std::ranges::all_of(program.outputs, lies_well);
}

bool by_tma(const GemmOperand& x, const Gemm& gemm) {
  const std::optional<StridedArray> array = x.strided(gemm.batch);
  return array && suits_tma(*array);
}

/// Whether a tile of that size can serve at all.
bool suits(const Program& program, const Gemm& gemm, const Blocking& size, const Machine& machine) {
  if (!fits_scales(gemm.left, size.rows) || !fits_scales(gemm.right, size.columns)) return false;
  if (!size.ping_pong && size.columns != 192) return true;
  if (has_two_sums(gemm) || gemm.groups) return false;
  if (size.ping_pong)
    return tile_count(gemm, size) > machine.multiprocessors && stores_by_warps(program, gemm);
  // Beside three warpgroups, producers have too few registers to copy with.
  return size.threads < 384 || (by_tma(gemm.left, gemm) && by_tma(gemm.right, gemm));
}

/// About how many the epilogue takes for each element.
double instructions_of(const Program& program) {
  constexpr double slow_function = 10;
  double count = 0;
  for (const Step& step : program.steps) {
    const Pointwise f = step.pointwise;
    const bool is_slow = (f >= Pointwise::sqrt && f <= Pointwise::erf) ||
                         (f >= Pointwise::sigmoid && f <= Pointwise::gelu_slope) ||
                         (f >= Pointwise::div && f <= Pointwise::pow);
    if (step.kind == Step::Kind::pointwise) count += is_slow ? slow_function : 1;
    if (step.kind == Step::Kind::cast) count += 2;
  }
  return count;
}

/// Unrolled over a whole tile, a long epilogue would outgrow the 32 KB of the instruction cache.
bool wants_pieces(const Program& program, const Gemm& gemm, const Blocking& tile,
                  const Machine& machine) {
  constexpr double most_instructions = 1400;
  const int values = tile.rows * tile.columns / tile.team();
  if (!by_warpgroups(gemm, machine) || tile.parts > 1 || values < 64 ||
      adds_by_tma(program, gemm, machine) || !stores_by_warps(program, gemm)) {
    return false;
  }
  return values * instructions_of(program) > most_instructions ||
         !fits_registers(program, gemm, tile, machine);
}

/// What a step of one operand costs beyond its bytes. The figures were measured on an H200.
struct Loading {
  double spread = 1;  ///< How many times its bytes it takes from the L2 cache.
  double cycles = 0;  ///< That the producers spend on it.
};

/// The product has `length` rows or columns on that side, and a tile `extent`.
Loading loading_of(const Gemm& gemm, const GemmOperand& x, int64 length, int extent,
                   const Blocking& tile, const Machine& machine) {
  constexpr int line_bytes = 128;
  const std::optional<StridedArray> array = x.strided(gemm.batch);
  if (!array || !by_warpgroups(gemm, machine)) return {};
  const double filled = std::min(static_cast<double>(length) / extent, 1.0);
  // Threads load such elements one by one, and nothing hides their wait.
  if (is_copied_singly(*array)) {
    const int64 deep = divide_up(gemm.depth, divide_up<int64>(gemm.depth, tile.depth));
    return {.cycles = static_cast<double>(extent * deep) * (1 + filled) / 2};
  }
  // A row of a tile then straddles two lines.
  const int64 pitch = array->strides.end()[-2] * size_of(array->dtype);
  const bool straddles = pitch > line_bytes && pitch % line_bytes != 0;
  constexpr double zeroed_line = 12;
  const bool zeroes = suits_tma(*array) && !skips_missing_rows(gemm, x, tile);
  return {straddles ? 1.5 : 1,
          zeroes ? (1 - filled) * extent * tile.depth * x.bytes() / line_bytes * zeroed_line : 0};
}

/// The slowest block's time: in each step it waits for its tensor cores or for the L2 cache.
double cycles_of(const Program& program, const Gemm& gemm, const Blocking& tile,
                 const Machine& machine) {
  constexpr double bytes_a_cycle = 56;
  constexpr double between_steps = 100;
  constexpr double cluster_launch = 2000;
  // The most that one multiprocessor can draw from memory alone.
  constexpr double most_bytes_a_cycle = 18;
  constexpr double lanes = 128;
  constexpr double decoded_a_cycle = 40;
  const int pair = tile.multicast ? 2 : 1;
  const auto rows = static_cast<double>(std::min<int64>(tile.rows, gemm.rows));
  const auto columns = static_cast<double>(std::min<int64>(tile.columns, gemm.columns));
  const double area = tile.rows * tile.columns;
  // Two warpgroups fill each other's gaps.
  const bool alone = tile.threads == 128;
  double arithmetic = area * tile.depth / rate_of(gemm, machine);
  if (gemm.loop == Loop::dequantize) {
    const double decoding = tile.rows * tile.depth / decoded_a_cycle;
    arithmetic += alone ? 2 * decoding : decoding;
  }
  arithmetic += between_steps * (alone            ? (has_two_sums(gemm) ? 2.5 : 1)
                                 : tile.ping_pong ? 0.36
                                                  : 0.25);
  // TMA's im2col mode falls behind with the narrow tiles of ping-pong.
  if (tile.ping_pong && gemm.left.windows) arithmetic *= 1.15;
  const Loading left = loading_of(gemm, gemm.left, gemm.rows, tile.rows, tile, machine);
  const Loading right = loading_of(gemm, gemm.right, gemm.columns, tile.columns, tile, machine);
  const double loads = (rows * gemm.left.bytes() * left.spread +
                        columns / pair * gemm.right.bytes() * right.spread) *
                       tile.depth / bytes_a_cycle;
  const double step = std::max({arithmetic, loads, left.cycles + right.cycles}) + loads / 16;
  const int64 tiles = tile_count(gemm, tile);
  const auto waves = static_cast<double>(divide_up<int64>(tiles, machine.multiprocessors));
  const auto steps =
      static_cast<double>(divide_up<int64>(gemm.depth_in_group(), tile.depth * tile.parts));
  const double stored = rows * columns * size_of(program.steps[0].type) / bytes_a_cycle;
  const double summing = steps * step;
  const double finishing = 300 + stored * (waves > 1 ? 1.4 : 0.5) +
                           (tile.parts > 1 ? 0 : area * instructions_of(program) / lanes);
  const double busy = tile.ping_pong ? std::max(waves * summing + finishing,
                                                (waves * (summing + finishing) + summing) / 2)
                                     : waves * (summing + finishing);
  const auto in_memory = [&](int64 elements, double bytes) {
    return memory_cycles(static_cast<double>(gemm.matrices() * elements) * bytes, machine);
  };
  const bool shares = !gemm.batch.empty() || gemm.left.windows || gemm.right.windows;
  const double floor = shares ? 0
                              : in_memory(gemm.rows * gemm.depth, gemm.left.bytes()) +
                                    in_memory(gemm.columns * gemm.depth, gemm.right.bytes());
  const double sums =
      in_memory(tile.parts * gemm.rows * gemm.columns, size_of(program.steps[0].type));
  const double crowding =
      1 / memory_cycles(most_bytes_a_cycle * static_cast<double>(tiles), machine);
  return std::max(busy, floor * std::max(crowding, 1.0) + busy / 8) +
         (tile.multicast ? cluster_launch : 0) + (tile.parts > 1 ? launch_cycles + 2 * sums : 0);
}

/// As many parts as give each multiprocessor a tile.
int64 parts_for(const Program& program, const Gemm& gemm, const Blocking& tile,
                const Machine& machine, int64 room) {
  const int64 bytes = gemm.matrices() * gemm.rows * round_up<int64>(gemm.columns, 4) *
                      size_of(program.steps[0].type);
  const int64 steps = divide_up<int64>(gemm.depth, tile.depth);
  const int64 parts =
      std::min({machine.multiprocessors / tile_count(gemm, tile), room / bytes, steps / 2});
  return parts < 2 || program.shape.size() >= max_rank || gemm.groups
             ? 1
             : divide_up(steps, divide_up(steps, parts));
}

/// A step is halved where that leaves room for a third stage, unless scales fix its length.
int depth_for(const Gemm& gemm, const Blocking& tile, const Machine& machine) {
  const int depth = gemm.step_bytes / size_of(gemm.dtype());
  const int bytes = (tile.rows + tile.columns) * gemm.step_bytes;
  const bool cramped = stages_that_fit(machine, bytes, by_warpgroups(gemm, machine)) < 3;
  return cramped && gemm.step_bytes == 128 && !gemm.left.scales ? depth / 2 : depth;
}

}  // namespace

double memory_cycles(double bytes, const Machine& machine) {
  constexpr double bytes_a_cycle = 13;  // For each multiprocessor.
  return bytes / (bytes_a_cycle * machine.multiprocessors);
}

bool adds_by_tma(const Program& program, const Gemm& gemm, const Machine& machine) {
  if (machine.compute_capability != 90 || program.steps.size() != 3 || program.inputs.size() != 1 ||
      program.outputs.size() != 1 || gemm.groups) {
    return false;
  }
  const Step& last = program.steps[2];
  const StridedArray& y = program.outputs[0].array;
  return last.kind == Step::Kind::pointwise && last.pointwise == Pointwise::add &&
         y == program.inputs[0] && y.dtype == DType::float32 && y.shape.size() == 2 &&
         y.shape[0] > 1 && y.shape[1] % 8 == 0 && suits_tma(y);
}

bool skips_missing_rows(const Gemm& gemm, const GemmOperand& x, const Blocking& tile) {
  // SplitFloat looks at all of its sums.
  if (x.m_major() || gemm.groups || gemm.loop == Loop::split_float) return false;
  return tile.threads == 128 || gemm.loop == Loop::dequantize;
}

bool by_warpgroups(const Gemm& gemm, const Machine& machine) {
  if (size_of(gemm.dtype()) == 2) return machine.has_warpgroups_for(gemm.dtype());
  if (machine.compute_capability != 90 || gemm.left.m_major() || gemm.right.m_major()) return false;
  if (gemm.loop != Loop::tf32) return gemm.loop != Loop::plain || gemm.dtype() == DType::int8;
  const auto arrives_rounded = [&](const GemmOperand& x) {
    const std::optional<StridedArray> array = x.strided(gemm.batch);
    return x.windows ? x.windows->by_tma : array && suits_tma(*array);
  };
  return arrives_rounded(gemm.left) && arrives_rounded(gemm.right);
}

std::string Blocking::configuration() const {
  return join(rows, "x", columns, "x", depth, ", ", threads, " threads",
              ping_pong ? ", ping-pong" : "", in_pieces ? ", in pieces" : "",
              multicast ? ", multicast" : "", parts > 1 ? join(", ", parts, " parts") : "");
}

std::vector<Blocking> blockings_for(const Program& program, const Gemm& gemm,
                                    const Machine& machine, int64 room) {
  const bool may_multicast =
      by_warpgroups(gemm, machine) && by_tma(gemm.right, gemm) && !gemm.groups;
  // Smaller tiles than this gain nothing from multicast.
  const int least_paired = gemm.loop == Loop::promote ? 128 * 128 : 128 * 192;
  std::vector<Blocking> found;
  const Tiles tiles = tiles_for(gemm, machine);
  for (const Blocking& size : tiles) {
    if (!suits(program, gemm, size, machine)) continue;
    const auto consider = [&](bool multicast, int64 parts) {
      Blocking tile{
          size.rows, size.columns, size.threads, size.ping_pong, depth_for(gemm, size, machine),
          multicast, parts};
      tile.in_pieces = wants_pieces(program, gemm, tile, machine);
      tile.cycles = cycles_of(program, gemm, tile, machine);
      const bool last_resort = found.empty() && &size == &tiles.back();
      if (last_resort || fits_registers(program, gemm, tile, machine)) found.push_back(tile);
      return tile;
    };
    const Blocking tile = consider(false, 1);
    if (may_multicast && (tile.ping_pong || tile.rows * tile.columns >= least_paired) &&
        gemm.rows > tile.rows)
      consider(true, 1);
    if (const int64 parts = parts_for(program, gemm, tile, machine, room);
        parts > 1 && !tile.ping_pong)
      consider(false, parts);
  }
  std::ranges::stable_sort(found, {}, &Blocking::cycles);
  found.resize(std::min<std::size_t>(found.size(), 6));
  return found;
}

}  // namespace tilery::detail::emitter
