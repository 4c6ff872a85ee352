#include "families/matmul/cuda/repack.hpp"

#include <cstdlib>
#include <utility>

#include "cuda/pipeline.hpp"
#include "graph/views.hpp"
#include "plan/program_builder.hpp"

namespace tilery::detail::emitter {
namespace {

/// Tensor cores do about this many FMAs in the time that a copy through memory takes for one
/// element.
constexpr int64 least_uses = 256;
/// A smaller copy stays in the L2 cache, and costs little however seldom it is read.
constexpr int64 cached_bytes = 14 << 20;

/// The axes of a matrix in their order, but with the last two swapped if `swapped`.
Dims order_of(const StridedArray& matrix, bool swapped) {
  const int rank = matrix.shape.size();
  return graph::order_moving(rank, rank - 1, swapped ? rank - 2 : rank - 1);
}

/// How often each element of an operand is used: the other's rows or columns.
int64 uses_of(const Program& program, int operand) { return program.shape.end()[-1 - operand]; }

/// Lays both operands along K, as wgmma needs them, if that can be done for both.
bool repack_along_k(Portion& portion, const Machine& machine) {
  Portion trial = portion;
  for (const int operand : {0, 1}) {
    const StridedArray& array = trial.program.call->operands[operand];
    const Dims order = order_of(array, operand == 1);
    const auto suits = [&] { return suits_tma(array.distinct().permuted(order)); };
    if (!suits() && uses_of(trial.program, operand) >= least_uses) {
      relocate(trial, operand, {order}, machine.scratch_limit - trial.reserved);
    }
    if (!suits()) return false;
  }
  portion = std::move(trial);
  return true;
}

/// With `only_odd`, it copies just an operand that would be loaded element by element.
void repack_matrix(Portion& portion, int operand, bool only_odd, const Machine& machine) {
  const StridedArray& array = portion.program.call->operands[operand];
  if (array.strides.end()[-2] == 0 || array.strides.back() == 0) return;
  Arrangement arrangement = arrangement_of(array);
  const StridedArray ordered = array.distinct().permuted(arrangement.order);
  const bool pays =
      only_odd ? is_copied_singly(ordered)
               : array.bytes() <= cached_bytes || uses_of(portion.program, operand) >= least_uses;
  if (!pays || suits_tma(ordered)) return;
  // Long rows start at whole lines of the L2 cache, which costs them little.
  if (ordered.shape.back() >= 512) arrangement.row_bytes = 128;
  relocate(portion, operand, arrangement, machine.scratch_limit - portion.reserved);
}

}  // namespace

std::pair<StridedArray, int64> Arrangement::place(const StridedArray& array, DType dtype,
                                                  int64 reserved) const {
  const int size = size_of(dtype);
  const Dims shape = array.distinct().shape;
  StridedArray copy{dtype, shape, array.strides, 16, in_scratch, reserved / size};
  int64 stride = 1;
  for (int place = order.size() - 1; place >= 0; --place) {
    const auto axis = static_cast<int>(order[place]);
    if (shape[axis] == array.shape[axis]) copy.strides[axis] = stride;
    stride *= shape[axis];
    if (place == order.size() - row_rank) stride = round_up<int64>(stride, row_bytes / size);
  }
  return {copy, round_up<int64>(stride * size, 256)};
}

Arrangement arrangement_of(const StridedArray& matrix) {
  return {order_of(matrix, std::abs(matrix.strides.end()[-2]) < std::abs(matrix.strides.back()))};
}

void relocate(Portion& portion, int operand, const Arrangement& arrangement, int64 room) {
  StridedArray& array = portion.program.call->operands[operand];
  auto [copy, bytes] = arrangement.place(array, array.dtype, portion.reserved);
  if (bytes > room) return;
  portion.copies.push_back(copy_program(portion.program.name, array.distinct(), copy));
  portion.reserved += bytes;
  copy.shape = array.shape;
  array = copy;
}

Portion with_odd_rows_repacked(Portion portion, const Machine& machine) {
  for (const int operand : {0, 1}) repack_matrix(portion, operand, true, machine);
  return portion;
}

Portion repack_matmul(const Program& program, bool along_k, const Machine& machine) {
  Portion whole{{}, program};
  const double work = static_cast<double>(element_count(program.shape)) *
                      static_cast<double>(program.call->operands[0].shape.back());
  if (work < least_repacked_work) return whole;
  if (along_k && machine.compute_capability == 90 && repack_along_k(whole, machine)) return whole;
  for (const int operand : {0, 1}) repack_matrix(whole, operand, false, machine);
  return whole;
}

}  // namespace tilery::detail::emitter
