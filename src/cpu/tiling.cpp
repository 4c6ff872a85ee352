// The rules that choose a tile's orientation and size.

#include "cpu/tiling.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <tilery/core/arithmetic.hpp>

namespace tilery::detail::evaluator {
namespace {

constexpr int64 tile_bytes = 32 << 10;  // for all values alive at once: a first-level cache
constexpr int64 held_bytes = 1 << 20;   // likewise: a second-level cache
constexpr int64 enough_tasks = 64;      // to keep the threads of a large processor evenly busy
constexpr int64 least_task = 1 << 14;   // elements

Axes axes_of(const Program& program, bool reduced) {
  const std::vector<const StridedArray*> operands = arrays_of(program);
  Axes axes;
  const int end = reduced ? program.shape.size() : program.parallel_rank;
  for (int index = reduced ? program.parallel_rank : 0; index < end; ++index) {
    Axis axis{program.shape[index], {}};
    for (const StridedArray* operand : operands) {
      axis.strides.push_back(operand->strides[index] * size_of(operand->dtype));
    }
    axes.push_back(std::move(axis));
  }
  return axes;
}

/// Roughly the scratch that an element needs: the most bytes of steps alive at once.
int64 live_bytes(const Program& program) {
  const auto count = static_cast<int>(program.steps.size());
  std::vector<int> last_use(count, count);
  std::vector<bool> fills_tile(count);
  for (int i = 0; i < count; ++i) {
    const Step& step = program.steps[i];
    fills_tile[i] =
        step.has_input() || step.kind == Step::Kind::position || step.kind == Step::Kind::scan;
    for (const int arg : step.args) {
      if (arg < 0) continue;
      last_use[arg] = i;
      if (fills_tile[arg] && step.kind != Step::Kind::reduce) fills_tile[i] = true;
    }
  }
  std::vector<int64> freed(count + 1);
  int64 live = 0;
  int64 most = 8;
  for (int i = 0; i < count; ++i) {
    const int64 bytes = fills_tile[i] ? size_of(program.steps[i].type) : 0;
    live += bytes - freed[i];
    freed[last_use[i]] += bytes;
    most = std::max(most, live);
  }
  return most;
}

/// How much more memory is contiguous along `a` than along `b`, of the operands that run along
/// both.
int64 preference(const Program& program, const Axis& a, const Axis& b) {
  const std::vector<const StridedArray*> operands = arrays_of(program);
  int64 bytes = 0;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const int64 along_a = std::abs(a.strides[k]);
    const int64 along_b = std::abs(b.strides[k]);
    if (along_a == 0 || along_b == 0 || along_a == along_b || operands[k]->buffer == no_memory)
      continue;
    bytes += (along_a < along_b ? 1 : -1) * size_of(operands[k]->dtype);
  }
  return bytes;
}

/// Whether some operand takes smaller steps along `a` than along `b`, on which it leaves gaps.
bool is_closer(const Axis& a, const Axis& b) {
  for (std::size_t k = 0; k < a.strides.size(); ++k) {
    if (a.strides[k] != 0 && std::abs(a.strides[k]) < std::abs(b.strides[k])) return true;
  }
  return false;
}

/// A tile of about `elements` that has at least `least_lines`, if there are that many.
Tiling tiled(Traversal traversal, bool columns, Axes lines, Axes width, int64 elements,
             int64 least_lines) {
  least_lines = std::min(least_lines, elements_in(lines));
  Side wide(std::move(width), std::max(elements / least_lines, short_side));
  Side tall(std::move(lines), std::max(elements / wide.length(), least_lines));
  if (columns) return {traversal, true, std::move(wide), std::move(tall)};
  return {traversal, false, std::move(tall), std::move(wide)};
}

int64 tile_elements(const Program& program) {
  return std::max<int64>(tile_bytes / live_bytes(program), 256);
}

/// One step reads while another writes. If they are short, the processor's own prefetching keeps
/// every operand coming. A step or two of float32 are one loop, and have no need.
int64 overlapping_elements(const Program& program) {
  constexpr int64 short_step = 1280;
  const auto converts = [](const StridedArray* x) { return size_of(x->dtype) < 4; };
  const int64 loops = std::ranges::count(program.steps, Step::Kind::pointwise, &Step::kind) +
                      std::ranges::count_if(arrays_of(program), converts);
  return loops > 2 ? std::min(tile_elements(program), short_step) : tile_elements(program);
}

Tiling pointwise_tiling(const Program& program) {
  Axes lines = axes_of(program, false);
  Axes width;
  while (!lines.empty() && elements_in(width) < short_side) {
    width.insert(width.begin(), std::move(lines.back()));
    lines.pop_back();
  }
  // A transposed operand gets its own fastest axis as the lines, in a squarish tile.
  auto fastest = lines.end();
  for (auto axis = lines.begin(); axis != lines.end(); ++axis) {
    if (is_closer(*axis, width.back()) && (fastest == lines.end() || is_closer(*axis, *fastest)))
      fastest = axis;
  }
  if (fastest == lines.end())
    return tiled(Traversal::pointwise, false, lines, width, overlapping_elements(program), 1);
  std::rotate(fastest, fastest + 1, lines.end());
  return tiled(Traversal::pointwise, false, lines, width, 4 * tile_elements(program), 64);
}

/// Whether any element is needed again once a reduction of its row is known.
bool rereads(const Program& program) {
  const std::vector<int> levels = levels_of(program, false);
  return std::ranges::max(levels) > 1 ||
         std::ranges::any_of(program.outputs, [&](const Output& output) {
           return levels[output.step] > 0 && output.array.strides.back() != 0;
         });
}

/// What the rules need to know of a program that reduces or scans.
struct Rows {
  const Program& program;
  Axes parallel = axes_of(program, false);
  Axes reduced = axes_of(program, true);
  int64 count = elements_in(parallel);
  int64 length = elements_in(reduced);
  bool are_reread = rereads(program);
  /// Whether neighbouring rows are closer in memory than neighbours within a row.
  bool lie_across = count > 1 && preference(program, parallel.back(), reduced.back()) > 0;
};

void add_traversals(std::vector<Tiling>& tilings, const Rows& rows, bool columns) {
  // Twice a pointwise tile: most of a row's steps overwrite their operand.
  const int64 elements = 2 * tile_elements(rows.program);
  // A tile must be deep enough along whichever side is contiguous to use whole cache lines.
  const int64 least_rows = std::min(rows.count, columns ? 64 : rows.lie_across ? short_side : 1);
  // Rows that are read again should stay in cache beside their output and their weights.
  const int64 held_elements = rows.are_reread && !columns ? elements / 2 : elements;
  const Tiling held{Traversal::held, columns,
                    Side(rows.parallel, std::max(held_elements / rows.length, least_rows)),
                    Side(rows.reduced, rows.length)};
  const Tiling streamed = columns ? tiled(Traversal::streamed, true, rows.reduced, rows.parallel,
                                          elements, rows.lie_across ? 8 : short_side)
                                  : tiled(Traversal::streamed, false, rows.parallel, rows.reduced,
                                          elements, least_rows);
  Tiling split = streamed;
  split.traversal = Traversal::split;
  split.parts = std::min({divide_up(enough_tasks, split.parallel.pieces()), split.reduced.pieces(),
                          std::max<int64>(rows.length * split.parallel.length() / least_task, 2)});

  const bool fits = rows.length * least_rows <= held_bytes / live_bytes(rows.program);
  const bool is_one_tile = streamed.reduced.pieces() == 1;
  const bool is_small = rows.count * rows.length < 4 * least_task;
  const bool fills_threads = is_small || held.parallel.pieces() >= enough_tasks / 4;
  const bool hold_first = is_one_tile || rows.length <= 4 * short_side ||
                          (rows.are_reread && rows.reduced.size() == 1 && fills_threads);
  // Splitting a scan reads it twice, so that pays only when most threads would be idle.
  const bool split_first =
      !is_small && (!rows.program.has(Step::Kind::scan) || split.parallel.pieces() < 4);
  if (fits && hold_first) tilings.push_back(held);
  if (split.parts > 1 && split_first) tilings.push_back(split);
  if (!fits || !is_one_tile) tilings.push_back(streamed);
  if (split.parts > 1 && !split_first) tilings.push_back(split);
  if (fits && !hold_first) tilings.push_back(held);
}

}  // namespace

std::vector<int> levels_of(const Program& program, bool split) {
  std::vector<int> levels;
  for (const Step& step : program.steps) {
    int level = 0;
    for (const int arg : step.args) level = std::max(level, arg < 0 ? 0 : levels[arg]);
    const bool waits = step.kind == Step::Kind::reduce || (split && step.kind == Step::Kind::scan);
    levels.push_back(level + (waits ? 1 : 0));
  }
  return levels;
}

std::vector<Tiling> list_tilings(const Program& program) {
  if (program.is_pointwise()) return {pointwise_tiling(program)};
  const Rows rows{program};
  // Along the width, every step pays for each row's tail and each reduction for crossing the lanes.
  const bool is_short =
      rows.length < (rows.are_reread ? 4 : 1) * short_side && rows.count > rows.length;
  const bool columns = is_short || (rows.lie_across && rows.count >= short_side);
  std::vector<Tiling> tilings;
  add_traversals(tilings, rows, columns);
  // Both orientations are worth timing when either side is only a few vectors long.
  if (rows.count > 1 && std::min(rows.count, rows.length) <= 4 * short_side)
    add_traversals(tilings, rows, !columns);
  return tilings;
}

std::string schedule_name(const Tiling& tiling, const Program& program) {
  if (tiling.traversal == Traversal::pointwise) return "pointwise";
  constexpr const char* traversals[] = {"", " held", " streamed", " split"};
  return std::string(program.has(Step::Kind::scan) ? "scan " : "") +
         (tiling.columns ? "columns" : "rows") + traversals[static_cast<int>(tiling.traversal)];
}

}  // namespace tilery::detail::evaluator
