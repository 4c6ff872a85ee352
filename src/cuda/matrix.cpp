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

/// Which of a program's axes, parallel ones first, make up each group.
struct Groups {
  std::vector<int> rows;
  std::vector<int> cols;
};

Numbers picked(const Dims& values, const std::vector<int>& axes) {
  Numbers result;
  for (const int axis : axes) result.push_back(values[axis]);
  return result;
}

std::vector<const StridedArray*> arrays_in_memory(const Program& program) {
  std::vector<const StridedArray*> arrays = arrays_of(program);
  std::erase_if(arrays, [](const StridedArray* x) { return x->buffer == no_memory; });
  return arrays;
}

std::vector<int> range(int begin, int end) {
  std::vector<int> axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

/// Whether more bytes lie along the parallel axes than along the reduced ones.
bool runs_across(const Program& program) {
  if (program.parallel_rank == 0 || std::ranges::any_of(program.outputs, &Output::summed))
    return false;
  int vote = 0;
  for (const StridedArray* x : arrays_in_memory(program)) {
    const std::int64_t parallel = std::abs(x->strides[program.parallel_rank - 1]);
    std::int64_t reduced = std::abs(x->strides.back());
    // A run that does not fill a sector counts for nothing: the step to the next one decides.
    if (program.shape.size() - program.parallel_rank > 1 &&
        reduced * program.shape.back() * size_of(x->dtype) < sector_bytes) {
      reduced = std::abs(x->strides.end()[-2]);
    }
    if (parallel != 0 && reduced != 0) vote += (parallel < reduced ? 1 : -1) * size_of(x->dtype);
  }
  return vote > 0;
}

/// The last axis is the columns. An axis along which some operand is contiguous instead becomes the
/// fastest of the rows.
Groups pointwise_groups(const Program& program) {
  const int rank = program.shape.size();
  if (rank == 0) return {};
  Groups groups{range(0, rank - 1), range(rank - 1, rank)};
  for (const StridedArray* x : arrays_in_memory(program)) {
    if (std::abs(x->strides.back()) <= 1) continue;
    const auto unit = std::ranges::find_if(groups.rows, [&](int a) { return x->strides[a] == 1; });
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
  std::int64_t common =
      std::gcd(std::gcd(limit, operand->start_alignment() / element_bytes()), pitch);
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

std::vector<bool> varying(const Program& program, const Matrix& matrix, int axis) {
  std::vector<bool> varies;
  for (const Step& step : program.steps) {
    bool found = std::ranges::any_of(step.args, [&](int arg) { return arg >= 0 && varies[arg]; });
    if (step.has_input()) {
      found = found || matrix.inputs[step.slot].side(axis).varies();
    } else if (axis == matrix.reduction_axis) {
      found = step.kind != Step::Kind::reduce &&
              (found || step.kind == Step::Kind::position || step.kind == Step::Kind::scan);
    }
    varies.push_back(found);
  }
  return varies;
}

Matrix matrix_of(const Program& program, bool generic) {
  Matrix matrix;
  const Dims& extents = program.shape;
  Groups groups{range(0, program.parallel_rank), range(program.parallel_rank, extents.size())};
  if (program.is_pointwise()) {
    groups = generic ? Groups{{}, groups.rows} : pointwise_groups(program);
  } else if (!generic && runs_across(program)) {
    matrix.reduction_axis = 0;
    std::swap(groups.rows, groups.cols);
  } else {
    matrix.reduction_axis = 1;
  }
  matrix.rows = element_count(Dims(picked(extents, groups.rows)));
  matrix.cols = element_count(Dims(picked(extents, groups.cols)));

  for (const StridedArray* x : arrays_of(program)) {
    const Dims& strides = x->strides;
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
    if (!step.has_input() || step.kind == Step::Kind::load) continue;
    MatrixOperand& x = matrix.inputs[step.slot];
    x.transposed = false;
    x.pitch = std::gcd(x.pitch, step.stride);
    if (step.kind != Step::Kind::bounded_load) continue;
    x.pitch = std::gcd(step.range.begin - x.operand->offset, step.range.end - x.operand->offset);
  }
  return matrix;
}

}  // namespace tilery::detail::emitter
