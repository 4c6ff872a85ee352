#include "cuda/views.hpp"

#include <vector>

#include "cuda/arithmetic.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

using std::to_string;

/// An axis of one element has no strides. An output counts as varying along it, unless it is
/// reduced, so that it has the shape of the tile that is written to it.
bool varies(const MatrixOperand& x, const Matrix& matrix, int axis, bool output) {
  return x.side(axis).varies() || (output && axis != matrix.reduction_axis) ||
         (matrix.length(axis) == 1 && matrix.is_full(x));
}

}  // namespace

std::string variation(bool rows, bool cols) {
  return rows && cols ? "along_both" : rows ? "along_rows" : cols ? "along_cols" : "0";
}

std::string variation(const MatrixOperand& x, const Matrix& matrix, bool output) {
  if (x.transposed) return "transposed";
  return variation(varies(x, matrix, 0, output), varies(x, matrix, 1, output));
}

std::string view_of(const MatrixOperand& x, const std::string& name, bool output,
                    const Matrix& matrix, const Tiling& tiling, Parameters& parameters) {
  std::vector<std::string> lengths;
  std::vector<std::string> strides;
  const auto add_stride = [&](std::int64_t stride, bool may_be_static) {
    strides.push_back(
        may_be_static && stride == 1
            ? "Int<1>{}"
            : parameters.integer(name + "_stride" + to_string(strides.size()), stride));
  };
  const bool linear = x.rows.linear() && x.cols.linear();
  const auto add_side = [&](int axis, bool fast) {
    const Side& side = x.side(axis);
    const std::string group = axis == 0 ? "rows" : "cols";
    if (!varies(x, matrix, axis, output)) {
      lengths.emplace_back("int64{1}");
      strides.emplace_back("Int<0>{}");
    } else if (side.linear()) {
      lengths.push_back("p." + group);
      add_stride(side.fastest_stride(), fast && !side.generic);
    } else {
      for (std::size_t a = 0; a < side.extents.size(); ++a) {
        lengths.push_back(parameters.divisor(group + to_string(a), side.extents[a]));
        add_stride(side.strides[a], fast && !side.generic && a + 1 == side.extents.size());
      }
    }
  };
  const int fast_axis = x.transposed ? 0 : 1;
  add_side(1 - fast_axis, false);
  const std::size_t row_rank = lengths.size();
  add_side(fast_axis, true);

  const std::string map =
      linear ? "make_layout" : "transform::as_matrix<" + to_string(row_rank) + ">";
  const bool divisible = matrix.length(fast_axis) % tiling.vector == 0 && x.fast().varies();
  const int own = x.alignment(tiling.vector);
  const std::string element = (output ? "" : "const ") + stored_type(x.operand->dtype);
  const std::string data = x.operand->buffer == no_memory
                               ? "static_cast<" + element + "*>(nullptr)"
                               : parameters.pointer(name, element, *x.operand);
  return "promised<" + to_string(tiling.shifted ? 1 : own) + ", " +
         to_string(divisible && !tiling.shifted ? tiling.vector : 1) + ">(" + data + ", " + map +
         "(tilery::make_tuple(" + comma_separated(lengths) + "), tilery::make_tuple(" +
         comma_separated(strides) + ")))";
}

std::string chained_view(const std::string& name, const std::string& data, const Side& rows,
                         const Side& columns, Parameters& parameters) {
  std::vector<std::string> lengths;
  std::vector<std::string> strides;
  for (const Side* side : {&rows, &columns}) {
    for (std::size_t a = 0; a < side->extents.size(); ++a) {
      lengths.push_back(
          parameters.divisor(join(name, "_length", lengths.size()), side->extents[a]));
      strides.push_back(
          parameters.integer(join(name, "_stride", strides.size()), side->strides[a]));
    }
  }
  return join("promised<1, 1>(", data, ", transform::as_matrix<", rows.extents.size(),
              ">(tilery::make_tuple(", comma_separated(lengths), "), tilery::make_tuple(",
              comma_separated(strides), ")))");
}

}  // namespace tilery::detail::emitter
