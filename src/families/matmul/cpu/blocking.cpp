// The rules that choose a product's method, orientation and blocks.

#include "families/matmul/cpu/blocking.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/epilogue.hpp"

namespace tilery::detail::evaluator {
namespace {

constexpr int64 row_unit = 6;  // of the register block
constexpr int64 most_thin_rows = 16;
constexpr int64 most_cached_rows = 512;
constexpr int64 packed_bytes = 512 << 10;  // of the right operand: a second-level cache
constexpr int64 sums_bytes = 336 << 10;    // of a task, when they are not in the output
constexpr int64 partials_bytes = 1 << 20;  // of all parts together
constexpr int64 least_part = 512;          // of the depth
constexpr double least_parallel_cycles = 30000;

double real(int64 n) { return static_cast<double>(n); }

/// Cycles an element, when `along` is to become contiguous.
double packing_cost(const Matrix& matrix, int64 along, int64 across) {
  return along == matrix.size() ? 0.3 : across == matrix.size() ? 0.7 : 1.5;
}

double guess_cycles(const Blocking& b, int64 lanes, bool transposes) {
  const auto& [left, right, batch, batches, depth, swapped, groups] = b.matrices;
  const double outputs = real(left.length) * real(right.length);
  // Two FMAs of a vector start each cycle.
  double cycles = real(left.length) * real(divide_up(right.length, lanes)) * real(depth) / 2;
  if (b.method == Method::packed) {
    cycles *= right.length <= lanes ? 1.5 : 1;
    cycles += real(right.length * depth) * packing_cost(right, right.pitch, right.step);
  } else if (b.method == Method::words) {
    const int64 deep = round_up(depth, line_bytes / right.size());
    cycles = real(round_up(left.length, b.band / 2) * deep) *
             real(round_up(right.length, b.panel / 2)) / b.unit->rate;
    const bool is_contiguous = right.step == right.size() || right.pitch == right.size();
    cycles += real(right.length * deep) * (is_contiguous ? 0.2 : 1.5);
  } else if (b.method == Method::dots) {
    cycles = outputs * (real(divide_up(depth, lanes)) * 0.6 + 6);
  } else {
    cycles *= 2;
  }
  const bool is_contiguous = left.step == left.size() || left.pitch == left.size();
  cycles += real(left.length * depth) * (is_contiguous ? 0.2 : 1.5);
  return real(batches) * (cycles + outputs * (transposes ? 0.8 : 0.2) + 100);
}

bool can_be_direct(const Program& program, const OutputAxes& axes, const Matrices& matrices) {
  const StridedArray& output = program.outputs[0].array;
  const int64 size = size_of(output.dtype);
  if (program.steps.size() > 1 || program.outputs.size() > 1 ||
      output.dtype != program.steps[0].type || output.dtype == DType::int32 || matrices.groups ||
      output.start_alignment() < size)
    return false;
  const Axis& along = matrices.swapped ? axes.rows.back() : axes.columns;
  const int64 rows = (matrices.swapped ? matrices.right : matrices.left).length;
  return axes.rows.back().extent % rows == 0 &&
         (matrices.right.length == 1 || along.strides[axes.first_output] == size);
}

/// A dot unit is so quick that packing would show, unless each task has many rows and columns.
void cut_for_words(Blocking& b) {
  constexpr int64 full_depth_columns = 256;
  constexpr int64 most_rows = 512;
  const int64 size = b.matrices.right.size();
  // One step keeps no sums, which is worth a longer one.
  const int64 bytes = b.part_depth() * size;
  const int64 steps =
      bytes <= 3 * b.unit->depth_bytes / 2 ? 1 : divide_up(bytes, b.unit->depth_bytes);
  const int64 unit = b.matrices.right.depth_unit(line_bytes / size);
  b.depth = std::min(even_length(b.part_depth(), steps, unit), b.matrices.depth);
  b.strip = round_up<int64>(32, b.band);
  const int64 wider = std::clamp<int64>(b.unit->depth_bytes / (b.depth * size), 1, 4);
  b.columns = std::min(wider * full_depth_columns, round_up(b.matrices.right.length, b.panel));
  b.rows = round_up(std::min(most_rows, b.matrices.left.length), b.strip);
}

/// `b` has its matrices, method, panel and band.
Blocking blocking_for(const Program& program, Blocking b, int64 lanes) {
  const Matrices& matrices = b.matrices;
  const Method method = b.method;
  const int64 size = size_of(sum_type(program));
  const int64 rows = matrices.left.length;
  const int64 columns = matrices.right.length;
  const OutputAxes axes(program);
  b.cycles = guess_cycles(b, lanes, axes.is_column_major() != matrices.swapped);

  // Dots have no need: their threads do well with a few columns each.
  const bool lacks_tasks = method == Method::words
                               ? matrices.batches * divide_up(rows, b.band) * columns < 512
                               : method != Method::dots || matrices.batches * columns < 64;
  // Parts are added as floats.
  const bool has_int_sums = method == Method::words && matrices.right.size() == 1;
  if (lacks_tasks && !has_int_sums && !matrices.groups && b.cycles >= least_parallel_cycles) {
    const int64 room = partials_bytes / size / matrices.batches / rows / columns;
    b.parts = std::clamp<int64>(std::min(matrices.depth / least_part, room), 1, most_parts);
    b.parts = divide_up(matrices.depth, b.part_depth());
  }
  b.is_direct = b.parts == 1 && can_be_direct(program, axes, matrices);
  const bool is_one_strip = rows <= 16 * row_unit;
  b.streams_right = is_one_strip || rows <= std::min(columns, most_cached_rows);
  if (method == Method::words) return cut_for_words(b), b;

  // A packed block and the next, which is being fetched, must both fit. With one strip each is used
  // once, and the smaller the better, unless windows have to be gathered anew for each.
  const bool is_small = is_one_strip && !matrices.left.cut;
  const int64 block_bytes = packed_bytes / (is_small ? 4 : b.streams_right ? 2 : 1);
  // A block that is decoded for dots stays in the second-level cache.
  const bool decodes = method == Method::dots && matrices.right.scales;
  const int64 most_depth = decodes                  ? 1024
                           : method == Method::dots ? (64 << 10) / size / rows
                                                    : (is_one_strip ? 512 : 2048) / size;
  b.depth = even_length(b.part_depth(), divide_up(b.part_depth(), most_depth),
                        matrices.right.depth_unit(16));
  b.depth = std::min(b.depth, matrices.depth);
  b.strip = is_one_strip ? rows : 8 * row_unit;
  const int64 most_columns = decodes ? b.panel
                             : method == Method::packed
                                 ? std::min<int64>(block_bytes / size / b.depth, 1024)
                                 : (32 << 10) / size / rows;
  b.columns = std::clamp(most_columns / b.panel * b.panel, b.panel, round_up(columns, b.panel));
  const bool keeps_sums = !b.is_direct && b.parts == 1 && b.depth < matrices.depth;
  const int64 most_rows = keeps_sums ? sums_bytes / size / b.columns : 2048;
  b.rows = std::min(round_up(most_rows, b.strip), round_up(rows, row_unit));
  return b;
}

}  // namespace

std::string Blocking::describe() const {
  return std::to_string(std::min(rows, matrices.left.length)) + "x" +
         std::to_string(std::min(columns, matrices.right.length)) + "x" + std::to_string(depth) +
         (matrices.swapped ? ", swapped" : "") +
         (parts > 1 ? ", " + std::to_string(parts) + " parts" : "");
}

std::vector<Blocking> list_blockings(const Program& program, const Matrices& matrices, int64 lanes,
                                     int64 panel_width, const DotUnit* unit) {
  std::vector<Blocking> all;
  const auto add_methods = [&](const Matrices& given) {
    const auto add = [&](Method method) {
      all.push_back(blocking_for(
          program, {.matrices = given, .method = method, .panel = panel_width, .band = row_unit},
          lanes));
    };
    add(Method::packed);
    if (unit != nullptr) {
      all.push_back(blocking_for(program,
                                 {.matrices = given,
                                  .method = Method::words,
                                  .unit = unit,
                                  .panel = unit->columns,
                                  .band = unit->rows},
                                 lanes));
    }
    if (given.left.length > most_thin_rows || !(given.right.is_plain() || given.right.scales))
      return;
    if (given.right.step == given.right.size()) add(Method::dots);
    if (given.right.pitch == given.right.size()) add(Method::streamed);
  };
  add_methods(matrices);
  if (!matrices.left.cut && !matrices.groups) {
    Matrices swapped = matrices;
    std::swap(swapped.left, swapped.right);
    swapped.swapped = true;
    add_methods(swapped);
  }
  std::ranges::stable_sort(all, {}, &Blocking::cycles);
  return all;
}

Partition::Partition(const Blocking& blocking, int available_threads)
    : available(available_threads),
      threads(blocking.cycles < least_parallel_cycles ? 1 : available_threads) {
  const int64 all_rows = blocking.matrices.left.length;
  const int64 all_columns = blocking.matrices.right.length;
  const int64 least_down = divide_up(all_rows, blocking.rows);
  const int64 least_across = divide_up(all_columns, blocking.columns);
  const bool packs = blocking.method == Method::packed || blocking.method == Method::words;
  const int64 most_down = least_down + (packs ? threads : 1);
  const double haste = blocking.unit == nullptr ? 1 : std::sqrt(blocking.unit->rate / 32);
  double best = HUGE_VAL;
  for (int64 down = least_down; down < most_down; ++down) {
    for (int64 across = least_across; across < least_across + threads; ++across) {
      const int64 tall = even_length(all_rows, down, blocking.band);
      const int64 wide = even_length(all_columns, across, blocking.panel);
      const int64 tasks = blocking.matrices.batches * blocking.parts * divide_up(all_rows, tall) *
                          divide_up(all_columns, wide);
      // Each task fetches its own share of both operands, which costs as much as a few more lines.
      const double time = real(divide_up<int64>(tasks, threads)) * (real(tall) + 16 * haste) *
                          (real(wide) + 12 * haste);
      if (time >= best) continue;
      best = time;
      rows = tall;
      columns = wide;
    }
  }
}

}  // namespace tilery::detail::evaluator
