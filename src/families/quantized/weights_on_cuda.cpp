// Quantised weights on a GPU: decoded in the product's registers, or into scratch memory first.
#include <numeric>

#include "families/matmul/cuda/candidates.hpp"
#include "families/matmul/subgraph.hpp"
#include "families/quantized/quantized.hpp"

namespace tilery::detail::emitter {
namespace {

/// The K of a step, or 0 if no pipeline has such tiles. With few tokens, TMA's time for each row of
/// the weights is the limit, so a row of 4 bits is made a whole line of the cache where it can be.
int step_of(const QuantizedProduct& work, const Machine& machine) {
  constexpr int64 few_tokens = 16;
  constexpr int least_row_bytes = 32;
  const bool doubles = packing_of(work.codes.dtype) == 2 && work.x.shape[0] <= few_tokens &&
                       machine.compute_capability == 90;
  const int64 longest = doubles ? 256 : 128;
  const bool one_group = work.scales.array.shape[1] == 1;
  const bool pairs = doubles && 2 * work.scales.depth == longest && !work.scales.zeros;
  const auto step =
      static_cast<int>(one_group || pairs ? longest : std::gcd(work.scales.depth, longest));
  return size_of(work.x.dtype) == 2 && step / packing_of(work.codes.dtype) >= least_row_bytes ? step
                                                                                              : 0;
}

Gemm decoding_gemm(const Program& program, int step) {
  const QuantizedProduct work(program);
  Gemm gemm;
  gemm.row_axes = axes_between(1, 2, program.shape);
  gemm.column_axes = axes_between(0, 1, program.shape);
  gemm.left = gemm_operand(work.codes, {}, 0, 1);
  gemm.left.scales = work.scales;
  gemm.left.k_last = true;
  gemm.left.packing = packing_of(work.codes.dtype);
  gemm.right = gemm_operand(work.x, {}, 0, 1);
  gemm.right.k_last = true;
  gemm.depth = work.x.shape[1];
  gemm.loop = Gemm::Loop::dequantize;
  gemm.step_bytes = 2 * step;
  return measured(program, gemm);
}

/// An ordinary matmul, after a kernel that writes the weights out.
Portion written_out(const Program& program) {
  const auto [x, codes, scales] = QuantizedProduct(program);
  const Dims shape = {codes.shape[0], x.shape[1]};
  const auto [weight, bytes] =
      Arrangement{{0, 1}}.place({x.dtype, shape, row_major_strides(shape)}, x.dtype, 0);
  Subgraph decoding{program.name, {codes, scales.array}, {weight}, [](std::span<const Term> in) {
                      const graph::QuantizedWeight own{in[0], in[1],
                                                       in.size() > 2 ? in[2] : Term()};
                      return std::vector{own.dequantized()};
                    }};
  if (scales.zeros) decoding.inputs.push_back(*scales.zeros);
  Portion portion{{decoding.only_program()}, program, bytes};
  portion.program.call = {&matmul_family(), {0}, {x, weight.permuted({1, 0})}};
  return portion;
}

}  // namespace

std::vector<Candidate> quantized_candidates(const Program& program, const Machine& machine) {
  const GemmWork plain{"dequantized matmul", {written_out(program)}, gemm_of_matmul};
  const QuantizedProduct work(program);
  const int step = step_of(work, machine);
  if (step == 0) return plain.candidates(machine);
  Portion portion{{}, program};
  if (!suits_tma(work.x)) relocate(portion, 0, {{0, 1}}, machine.scratch_limit);
  const auto gemm_of = [step](const Program& own) { return decoding_gemm(own, step); };
  return GemmWork{"quantized matmul", {portion}, gemm_of}.candidates(plain, machine);
}

}  // namespace tilery::detail::emitter
