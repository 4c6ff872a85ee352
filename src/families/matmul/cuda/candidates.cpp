#include "families/matmul/cuda/candidates.hpp"

#include <algorithm>
#include <utility>

#include "cuda/candidates.hpp"
#include "cuda/extra_axis.hpp"
#include "families/matmul/cuda/emit.hpp"
#include "families/matmul/cuda/split_floats.hpp"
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
  for (const Portion& portion : work.portions) {
    const auto& [copies, program, reserved, unsplit] = portion;
    for (const Program& copy : copies) launches.push_back(helper_launch(copy, machine, reserved));
    const auto multiply = [&, gemm = work.gemm(portion)](const Program& own, int64 part_stride) {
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

/// Of its best blocking, with its copies.
double cycles_of(const GemmWork& work, const Machine& machine) {
  const double each = work.blockings(machine).front().cycles;
  double cycles = 0;
  for (const Portion& portion : work.portions) {
    cycles += each;
    for (const Program& copy : portion.copies)
      cycles +=
          launch_cycles + memory_cycles(static_cast<double>(footprint_of(copy).bytes), machine);
  }
  return cycles;
}

std::optional<Portion> split_matmul(const Program& program, const Machine& machine) {
  // TMA takes five axes, and the planes are one more.
  constexpr int most_axes = 4;
  const auto [left, right, precision] = Matmul(program);
  const auto is_matrix = [](const StridedArray& x) {
    const Dims shape = x.distinct().shape;
    return shape.back() > 1 && shape.end()[-2] > 1;
  };
  if (left.dtype != DType::float32 || precision != Precision::exact ||
      program.shape.size() > most_axes || !is_matrix(left) || !is_matrix(right)) {
    return std::nullopt;
  }
  return split_floats(program, left.shape.back(), {arrangement_of(left), arrangement_of(right)},
                      machine);
}

/// Whether tiles would be mostly empty, or the whole takes about as long as a pipeline's start.
bool prefers_reduction(const Gemm& gemm, double cycles, const Machine& machine) {
  constexpr double terms_a_cycle = 8;
  // wgmma is worth its start sooner: from some 400,000 terms on, each more takes the sum a cycle.
  constexpr double lead_cycles = 3000;
  const double terms = static_cast<double>(gemm.matrices() * gemm.rows * gemm.columns) *
                       static_cast<double>(gemm.depth) / machine.multiprocessors;
  if (gemm.rows == 1 || gemm.columns == 1) return true;
  return terms / terms_a_cycle < cycles &&
         (!by_warpgroups(gemm, machine) || terms - lead_cycles < cycles);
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

/// The general rules take each element of an operand to be read once. Where both are read again and
/// again and the sums are few, a block for each sum, or for each part of a long one, is quicker.
std::vector<Candidate> reductions_for(const Program& program, const Machine& machine) {
  constexpr int64 long_sum = 2048;
  constexpr int64 blocks_at_once = 9;
  std::vector<Candidate> sums = list_candidates(as_reduction(program), machine);
  const Gemm gemm = gemm_of_matmul(program);
  if (gemm.rows == 1 || gemm.columns == 1 || sums.front().schedule == "generic" ||
      element_count(program.shape) > blocks_at_once * machine.multiprocessors) {
    return sums;
  }
  std::ranges::stable_partition(sums, [&](const Candidate& each) {
    return each.schedule == (gemm.depth < long_sum ? "rows streamed" : "columns split");
  });
  return sums;
}

}  // namespace

Gemm GemmWork::gemm(const Portion& portion) const {
  Gemm result = gemm_of(portion.program);
  if (!portion.unsplit) return result;
  Program whole = portion.program;
  whole.call = portion.unsplit;
  result.unsplit = std::make_shared<const Gemm>(gemm_of(whole));
  result.loop = Gemm::Loop::split_float;
  // A step takes three stages of each operand, and two steps of longer rows would not fit.
  result.step_bytes = std::min(result.step_bytes, 64);
  for (GemmOperand* x : {&result.left, &result.right}) x->plane = plane_stride(x->array);
  return result;
}

std::vector<Blocking> GemmWork::blockings(const Machine& machine) const {
  const Portion& first = portions.front();
  return blockings_for(first.program, gemm(first), machine, machine.scratch_limit - first.reserved);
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

std::vector<Candidate> GemmWork::candidates(const std::optional<Portion>& split,
                                            const Machine& machine) const {
  return split ? candidates(GemmWork{family + " bf16x3", {*split}, gemm_of}, machine)
               : candidates(machine);
}

std::vector<Candidate> GemmWork::candidates(const GemmWork& other, const Machine& machine) const {
  std::vector<Candidate> found = candidates(machine);
  const std::vector<Candidate> more = other.candidates(machine);
  const bool wins = cycles_of(other, machine) < cycles_of(*this, machine);
  found.insert(wins ? found.begin() : found.end(), more.begin(), more.end());
  return found;
}

std::vector<Candidate> matmul_candidates(const Program& program, const Machine& machine) {
  const Matmul matmul(program);
  const bool along_k = matmul.precision != Precision::exact || matmul.left.dtype == DType::int8;
  GemmWork work{"matmul", {repack_matmul(program, along_k, machine)}, gemm_of_matmul};
  GemmWork even{"matmul", {with_odd_rows_repacked(work.portions[0], machine)}, gemm_of_matmul};
  if (even.portions[0].copies.size() > work.portions[0].copies.size() &&
      cycles_of(even, machine) < cycles_of(work, machine))
    work = std::move(even);
  std::vector<Candidate> candidates = work.candidates(split_matmul(program, machine), machine);
  if (program.shape.size() < max_rank &&
      prefers_reduction(gemm_of_matmul(program), cycles_of(work, machine), machine)) {
    const std::vector<Candidate> sums = reductions_for(program, machine);
    candidates.insert(candidates.begin(), sums.begin(), sums.end());
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
