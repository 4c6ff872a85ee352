#include "cuda/matrix.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "graph/index_map.hpp"

namespace tilery::detail::emitter {
namespace {

/// Shorter sides than this are not worth a trip through shared memory.
constexpr std::int64_t least_transposed = 8;

constexpr std::int64_t sector_bytes = 32;

/// Which of a program's axes, kept ones first, make up each group.
struct Groups {
  std::vector<int> rows;
  std::vector<int> cols;
};

Numbers joined(Numbers first, const Numbers& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Numbers picked(const Numbers& values, const std::vector<int>& axes) {
  Numbers result;
  for (const int axis : axes) result.push_back(values[axis]);
  return result;
}

std::vector<int> range(std::size_t begin, std::size_t end) {
  std::vector<int> axes(end - begin);
  std::iota(axes.begin(), axes.end(), static_cast<int>(begin));
  return axes;
}

/// Whether more bytes lie along the kept axes than along the swept ones.
bool runs_across(const Program& program) {
  if (program.kept.empty() || std::ranges::any_of(program.outputs, &Output::summed)) return false;
  int vote = 0;
  for (const Operand* x : operands_of(program)) {
    const std::int64_t kept = std::abs(x->kept.back());
    std::int64_t swept = std::abs(x->swept.back());
    // A run that does not fill a sector counts for nothing: the step to the next one decides.
    if (x->swept.size() > 1 && swept * program.swept.back() * size_of(x->dtype) < sector_bytes) {
      swept = std::abs(x->swept.end()[-2]);
    }
    if (kept != 0 && swept != 0) vote += (kept < swept ? 1 : -1) * size_of(x->dtype);
  }
  return vote > 0;
}

/// The last axis is the columns. An axis along which some operand is contiguous instead becomes the
/// fastest of the rows.
Groups pointwise_groups(const Program& program) {
  const std::size_t rank = program.kept.size();
  if (rank == 0) return {};
  Groups groups{range(0, rank - 1), range(rank - 1, rank)};
  for (const Operand* x : operands_of(program)) {
    if (std::abs(x->kept.back()) <= 1) continue;
    const auto unit = std::ranges::find_if(groups.rows, [&](int a) { return x->kept[a] == 1; });
    if (unit == groups.rows.end()) continue;
    std::rotate(unit, unit + 1, groups.rows.end());
    break;
  }
  return groups;
}

/// Ranks 3 and 4 share one kernel. For rank 2, its divisions would add half to a launch's time.
void make_generic(Side& side) {
  side.generic = true;
  if (side.extents.size() != 3) return;
  side.strides.insert(side.strides.begin(), 0);
  side.extents.insert(side.extents.begin(), 1);
}

}  // namespace

bool Side::varies() const {
  return generic || std::ranges::any_of(strides, [](std::int64_t stride) { return stride != 0; });
}

bool Side::linear() const {
  if (generic) return strides.size() <= 1;
  for (std::size_t a = 1; a < strides.size(); ++a) {
    if (strides[a - 1] != strides[a] * extents[a]) return false;
  }
  return true;
}

int MatrixOperand::alignment(int limit) const {
  if (fast().fastest_stride() != 1) return 1;
  std::int64_t common = std::gcd(std::gcd(limit, operand->alignment / element_bytes()), pitch);
  for (const std::int64_t stride : slow().strides) common = std::gcd(common, stride);
  if (!fast().linear()) {
    common = std::gcd(common, fast().extents.back());
    for (std::size_t a = 0; a + 1 < fast().strides.size(); ++a) {
      common = std::gcd(common, fast().strides[a]);
    }
  }
  return static_cast<int>(common);
}

int MatrixOperand::repeats(int limit) const {
  if (!cols.varies() || cols.generic || cols.fastest_stride() != 0) return 1;
  return static_cast<int>(std::gcd(limit, cols.extents.back()));
}

std::vector<const MatrixOperand*> Matrix::full() const {
  std::vector<const MatrixOperand*> found;
  for (const auto* list : {&inputs, &outputs}) {
    for (const MatrixOperand& x : *list) {
      if (is_full(x)) found.push_back(&x);
    }
  }
  return found;
}

Matrix matrix_of(const Program& program, bool generic) {
  Matrix matrix;
  const Numbers extents = joined(program.kept, program.swept);
  Groups groups{range(0, program.kept.size()), range(program.kept.size(), extents.size())};
  if (program.swept.empty()) {
    groups = generic ? Groups{{}, groups.rows} : pointwise_groups(program);
  } else if (!generic && runs_across(program)) {
    matrix.reduction_axis = 0;
    std::swap(groups.rows, groups.cols);
  } else {
    matrix.reduction_axis = 1;
  }
  matrix.rows = element_count(Dims(picked(extents, groups.rows)));
  matrix.cols = element_count(Dims(picked(extents, groups.cols)));

  for (const Operand* x : operands_of(program)) {
    const Numbers strides = joined(x->kept, x->swept);
    MatrixOperand placed{x,
                         {picked(extents, groups.rows), picked(strides, groups.rows)},
                         {picked(extents, groups.cols), picked(strides, groups.cols)}};
    placed.transposed = matrix.reduction_axis < 0 && placed.rows.fastest_stride() == 1 &&
                        std::abs(placed.cols.fastest_stride()) > 1 &&
                        std::min(matrix.cols, placed.rows.extents.back()) >= least_transposed;
    if (generic) {
      make_generic(placed.rows);
      if (matrix.reduction_axis < 0 || placed.cols.varies()) make_generic(placed.cols);
    }
    const bool input = matrix.inputs.size() < program.inputs.size();
    (input ? matrix.inputs : matrix.outputs).push_back(std::move(placed));
  }
  for (const Step& step : program.steps) {
    if (step.kind != Step::Kind::lookup) continue;
    MatrixOperand& table = matrix.inputs[step.slot];
    table.pitch = std::gcd(table.pitch, step.stride);
    table.transposed = false;
  }
  return matrix;
}

}  // namespace tilery::detail::emitter
