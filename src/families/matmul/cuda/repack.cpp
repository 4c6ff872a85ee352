#include "families/matmul/cuda/repack.hpp"

#include <cstdlib>
#include <utility>

#include "cuda/pipeline.hpp"
#include "families/matmul/matmul.hpp"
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

/// Lays both operands along K, as wgmma needs them for TF32, if that can be done for both.
bool repack_along_k(Portion& portion, const Machine& machine) {
  Portion trial = portion;
  for (const int operand : {0, 1}) {
    const StridedArray& array = trial.program.call->operands[operand];
    const Dims order = order_of(array, operand == 1);
    const auto suits = [&] { return suits_tma(array.distinct().permuted(order)); };
    if (!suits() && uses_of(trial.program, operand) >= least_uses) {
      relocate(trial, operand, order, 1, machine.scratch_limit - trial.reserved);
    }
    if (!suits()) return false;
  }
  portion = std::move(trial);
  return true;
}

void repack_matrix(Portion& portion, int operand, const Machine& machine) {
  const StridedArray& array = portion.program.call->operands[operand];
  const auto [down, across] = std::pair(array.strides.end()[-2], array.strides.back());
  if (down == 0 || across == 0) return;
  const Dims order = order_of(array, std::abs(down) < std::abs(across));
  const bool pays =
      array.bytes() <= cached_bytes || uses_of(portion.program, operand) >= least_uses;
  if (!pays || suits_tma(array.distinct().permuted(order))) return;
  relocate(portion, operand, order, 1, machine.scratch_limit - portion.reserved);
}

}  // namespace

void relocate(Portion& portion, int operand, const Dims& order, int row_rank, int64 room) {
  StridedArray& array = portion.program.call->operands[operand];
  const int size = size_of(array.dtype);
  const StridedArray source = array.distinct();
  StridedArray copy{array.dtype, source.shape, source.strides,
                    16,          in_scratch,   portion.reserved / size};
  int64 stride = 1;
  for (int place = order.size() - 1; place >= 0; --place) {
    const auto axis = static_cast<int>(order[place]);
    if (source.shape[axis] > 1) copy.strides[axis] = stride;
    stride *= source.shape[axis];
    if (place == order.size() - row_rank) stride = round_up<int64>(stride, 16 / size);
  }
  if (round_up<int64>(stride * size, 256) > room) return;
  portion.copies.push_back(copy_program(portion.program.name, source, copy));
  portion.reserved += round_up<int64>(stride * size, 256);
  copy.shape = array.shape;
  array = copy;
}

Portion repack_matmul(const Program& program, const Machine& machine) {
  Portion whole{{}, program};
  const Matmul matmul(program);
  const double work = static_cast<double>(element_count(program.shape)) *
                      static_cast<double>(matmul.left.shape.back());
  if (work < least_repacked_work) return whole;
  if (matmul.tf32 && machine.compute_capability == 90 && repack_along_k(whole, machine))
    return whole;
  for (const int operand : {0, 1}) repack_matrix(whole, operand, machine);
  return whole;
}

}  // namespace tilery::detail::emitter
