#include "cuda/access.hpp"

#include <algorithm>
#include <vector>

#include <tilery/core/arithmetic.hpp>

namespace tilery::detail::emitter {
namespace {

using Kind = Step::Kind;

/// A shifted tile has one row, and an H100 takes as long to start a block as to move 4 KB. So a row
/// must move that much, or more if its accesses are 8 bytes wide as it lies.
int64 least_shifted(int aligned_bytes) { return aligned_bytes >= 8 ? 8192 : 4096; }

int element_bytes(const Program& program, const Matrix& matrix) {
  int bytes = 0;
  for (const MatrixOperand& x : matrix.inputs) {
    bytes += matrix.is_full(x) && x.repeats(2) == 1 ? x.element_bytes() : 0;
  }
  // Wide arithmetic and searches need registers that the loaded bytes do not show.
  const std::vector<bool> varies = varying(program, matrix, matrix.reduction_axis == 0 ? 0 : 1);
  for (std::size_t i = 0; i < varies.size(); ++i) {
    const Step& step = program.steps[i];
    const bool each = step.kind == Kind::reduce ||
                      (varies[i] && step.kind != Kind::position && step.kind != Kind::coordinate);
    if (size_of(step.type) == 8 && each) bytes = std::max(bytes, 4);
    if ((step.kind == Kind::lookup && varies[i]) || step.kind == Kind::scan)
      bytes += size_of(step.type);
  }
  return std::max(bytes, 2);
}

/// The lookups whose values change along the columns. Any other is made once for a whole vector.
std::vector<Step> lookups_along_columns(const Program& program, const Matrix& matrix) {
  const std::vector<bool> varies = varying(program, matrix, 1);
  std::vector<Step> found;
  for (std::size_t i = 0; i < varies.size(); ++i) {
    if (program.steps[i].kind == Kind::lookup && varies[i]) found.push_back(program.steps[i]);
  }
  return found;
}

/// Whether every vector of each of those is one or more 16-byte loads: see fusion/lookup.hpp.
bool looks_up_vectors(const Program& program, const Matrix& matrix, int vector) {
  const std::vector<bool> varies = varying(program, matrix, 1);
  return matrix.cols % vector == 0 &&
         std::ranges::all_of(lookups_along_columns(program, matrix), [&](const Step& step) {
           const MatrixOperand& table = matrix.inputs[step.slot];
           return !varies[step.args[0]] && table.alignment(vector) * table.element_bytes() >= 16;
         });
}

/// Whether one shift brings every full operand's row to the start of a vector.
bool can_shift(const Program& program, const Matrix& matrix, int vector) {
  const auto full = matrix.full();
  const auto alike = [&](const MatrixOperand* x) {
    return x->cols.linear() && x->rows.linear() && x->cols.fastest_stride() == 1 &&
           (x->rows.fastest_stride() - full[0]->rows.fastest_stride()) % vector == 0 &&
           (full.size() == 1 || x->operand->start_alignment() == 16);
  };
  const auto simple = [](const MatrixOperand& x) { return x.cols.linear() && x.rows.linear(); };
  const std::vector<bool> varies = varying(program, matrix, 1);
  for (std::size_t i = 0; i < varies.size(); ++i) {
    const Kind kind = program.steps[i].kind;
    if (kind == Kind::bounded_load || kind == Kind::coordinate ||
        (kind == Kind::check && varies[i]))
      return false;
  }
  return matrix.reduction_axis != 0 && matrix.cols >= 2 * vector && !full.empty() &&
         std::ranges::none_of(program.outputs, &Output::summed) &&
         std::ranges::all_of(full, alike) &&
         std::ranges::all_of(matrix.inputs,
                             [&](const MatrixOperand& x) { return !x.cols.varies() || simple(x); });
}

}  // namespace

Access access_of(const Program& program, const Matrix& matrix) {
  // The longest run that the full operands can all move at once, at most 16 bytes of the narrowest.
  int narrowest = 8;
  int widest = 1;
  int moved = 0;
  for (const MatrixOperand* x : matrix.full()) {
    if (x->repeats(2) > 1) continue;
    narrowest = std::min(narrowest, x->element_bytes());
    widest = std::max(widest, x->element_bytes());
    moved += x->element_bytes();
  }
  const int best = std::min(16 / narrowest, 32 / widest);
  Access access{.vector = best,
                .element_bytes = element_bytes(program, matrix),
                .looks_up = !lookups_along_columns(program, matrix).empty()};
  for (const MatrixOperand* x : matrix.full()) {
    const int own = std::min(best, 16 / x->element_bytes());
    if (x->repeats(best) > 1) {
      access.vector = std::min(access.vector, x->repeats(best));
    } else if (x->alignment(own) < own) {
      access.vector = std::min(access.vector, x->alignment(own));
    }
  }
  // Even an aligned row gains if it ends inside a vector, which would need a mask for each element.
  const bool shifts = (access.vector < best || matrix.cols % best != 0) &&
                      matrix.cols * moved >= least_shifted(access.vector * narrowest);
  if (access.looks_up) {
    if (!looks_up_vectors(program, matrix, access.vector)) access.vector = 1;
  } else if (shifts && can_shift(program, matrix, best)) {
    access.vector = best;
    access.shifted = true;
  }
  access.vectors =
      access.shifted ? matrix.cols / best : divide_up<int64>(matrix.cols, access.vector);
  return access;
}

}  // namespace tilery::detail::emitter
