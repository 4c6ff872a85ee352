#include "families/matmul/cuda/split_floats.hpp"

#include <algorithm>
#include <utility>

#include "families/matmul/cuda/gemm.hpp"
#include "plan/program_builder.hpp"

namespace tilery::detail::emitter {
namespace {

/// kernels::plane_scale, whose header is too heavy for the host.
constexpr double plane_scale = 0x1p24;

/// Tensor cores truncate each step's sum, which errs by 6e-8 on terms of one sign. Plain arithmetic
/// errs by less on a shorter sum than this, and on less work than this for each multiprocessor,
/// which it too would cut into short sums.
constexpr int64 least_split_depth = 64;
constexpr double least_split_work = 1 << 21;

Program splitting(const std::string& name, const StridedArray& from, StridedArray plane) {
  ProgramBuilder builder(name, from.shape);
  int rest = builder.apply(Pointwise::mul, builder.load(from),
                           builder.constant(plane_scale, DType::float32));
  for (int i = 0; i < float_planes; ++i, plane.offset += plane_stride(plane)) {
    builder.store(plane, rest);
    const int rounded =
        builder.add({.kind = Step::Kind::cast, .args = {rest, -1, -1}, .through = DType::bfloat16});
    rest = builder.apply(Pointwise::sub, rest, rounded);
  }
  return std::move(builder).finish();
}

}  // namespace

int64 plane_stride(const StridedArray& first_plane) {
  int64 span = 0;
  for (int axis = 0; axis < first_plane.shape.size(); ++axis)
    span = std::max(span, first_plane.shape[axis] * first_plane.strides[axis]);
  return round_up<int64>(span, 8);
}

std::optional<Portion> split_floats(const Program& program, int64 depth,
                                    const std::array<Arrangement, 2>& arrangements,
                                    const Machine& machine) {
  const double work = static_cast<double>(program.rows()) * static_cast<double>(depth);
  // The bound on the error rests on how Hopper's tensor cores add.
  if (machine.compute_capability != 90 || depth < least_split_depth ||
      work < least_split_work * machine.multiprocessors)
    return std::nullopt;
  Portion portion{.copies = {}, .program = program, .unsplit = program.call};
  for (const int operand : {0, 1}) {
    StridedArray& array = portion.program.call->operands[operand];
    const StridedArray source = array.distinct();
    StridedArray plane =
        arrangements.at(operand).place(array, DType::bfloat16, portion.reserved).first;
    portion.copies.push_back(splitting(program.name, source, plane));
    portion.reserved += round_up<int64>(float_planes * plane_stride(plane) * 2, 256);
    plane.shape = array.shape;
    array = plane;
  }
  return portion.reserved <= machine.scratch_limit ? std::optional(portion) : std::nullopt;
}

}  // namespace tilery::detail::emitter
