#include "families/matmul/cuda/candidates.hpp"

#include <utility>

#include "cuda/candidates.hpp"
#include "cuda/extra_axis.hpp"
#include "families/matmul/cuda/emit.hpp"
#include "families/matmul/matmul.hpp"
#include "graph/memory_order.hpp"

namespace tilery::detail::emitter {
namespace {

/// A GEMM whose K is shared among blocks.
struct SplitK {
  Program partial;   ///< Writes the first part's sums to scratch memory.
  Program total;     ///< Adds the parts in order, and runs the epilogue.
  int64 stride = 0;  ///< From one part to the next, in elements.
  int64 end = 0;     ///< Of the parts in scratch memory, in bytes.
};

SplitK split_k(const Program& program, int64 parts, int64 reserved) {
  const DType type = program.steps[0].type;
  // In the output's order, so that both kernels walk along memory.
  const Dims strides = compact_strides_like(program.shape, {&program.outputs[0].array.strides, 1});
  const int64 stride = round_up<int64>(element_count(program.shape), 4);
  StridedArray sums{type, program.shape, strides, 16, in_scratch, reserved / size_of(type)};

  Program partial = program;
  static_cast<Region&>(partial) = {{}, {program.steps[0]}, {{sums, 0}}};
  sums.strides.push_back(stride);
  ExtraAxis total(program, parts);
  const int sum = total.fold(Reduction::sum, total.load(sums));
  return {partial, std::move(total).with_epilogue(sum), stride,
          reserved + (parts * stride * size_of(type))};
}

std::vector<Launch> launches_of(const GemmWork& work, const Blocking& blocking,
                                const std::string& schedule, const Machine& machine) {
  std::vector<Launch> launches;
  for (const auto& [copies, program, reserved] : work.portions) {
    for (const Program& copy : copies) launches.push_back(helper_launch(copy, machine, reserved));
    const auto multiply = [&, gemm = work.gemm_of(program)](const Program& own, int64 part_stride) {
      launches.push_back(launch_of(emit_gemm(schedule, own, gemm, blocking, machine, part_stride),
                                   own, schedule, blocking.configuration()));
    };
    if (blocking.parts == 1) {
      multiply(program, 0);
      continue;
    }
    const SplitK split = split_k(program, blocking.parts, reserved);
    multiply(split.partial, split.stride);
    launches.push_back(helper_launch(split.total, machine, split.end));
  }
  return launches;
}

/// Whether tiles would be mostly empty, or the whole takes about as long as a pipeline's start.
bool prefers_reduction(const Gemm& gemm, const Blocking& best, const Machine& machine) {
  constexpr double terms_a_cycle = 8;
  const double terms = static_cast<double>(gemm.matrices() * gemm.rows * gemm.columns) *
                       static_cast<double>(gemm.depth);
  return gemm.rows == 1 || gemm.columns == 1 ||
         terms / (terms_a_cycle * machine.multiprocessors) < best.cycles;
}

/// A matmul as a sum along K, with its epilogue.
Program as_reduction(const Program& program) {
  Matmul matmul(program);
  Dims& left = matmul.left.strides;
  Dims& right = matmul.right.strides;
  left.push_back(std::exchange(left.end()[-1], 0));
  right.push_back(std::exchange(right.end()[-2], 0));
  ExtraAxis sums(program, matmul.left.shape.back());
  const int a = sums.load(matmul.left);
  const int b = sums.load(matmul.right);
  const int sum = sums.fold(Reduction::sum, sums.apply(Pointwise::mul, a, b));
  return std::move(sums).with_epilogue(sum);
}

}  // namespace

std::vector<Blocking> GemmWork::blockings(const Machine& machine) const {
  const Portion& first = portions.front();
  return blockings_for(first.program, gemm_of(first.program), machine,
                       machine.scratch_limit - first.reserved);
}

std::vector<Candidate> GemmWork::candidates(const Machine& machine) const {
  const auto work = std::make_shared<const GemmWork>(*this);
  std::vector<Candidate> found;
  for (const Blocking& blocking : blockings(machine)) {
    const std::string schedule = family + (blocking.parts > 1 ? " split" : "");
    found.push_back({schedule, blocking.configuration(),
                     [=] { return launches_of(*work, blocking, schedule, machine); }});
  }
  return found;
}

std::vector<Candidate> matmul_candidates(const Program& program, const Machine& machine) {
  const GemmWork work{"matmul", {repack_matmul(program, machine)}, gemm_of_matmul};
  std::vector<Candidate> candidates = work.candidates(machine);
  if (program.shape.size() < max_rank &&
      prefers_reduction(gemm_of_matmul(program), work.blockings(machine).front(), machine)) {
    const std::vector<Candidate> sums = list_candidates(as_reduction(program), machine);
    candidates.insert(candidates.begin(), sums.begin(), sums.end());
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
