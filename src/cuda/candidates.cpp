#include "cuda/candidates.hpp"

#include "cuda/emit.hpp"
#include "cuda/row_sums.hpp"
#include "graph/family.hpp"
#include "runtime/gpu.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

void check_alignment(const Program& program) {
  const Footprint footprint = footprint_of(program);
  for (const auto* arrays : {&footprint.reads, &footprint.writes}) {
    for (const StridedArray& array : *arrays) {
      if (array.start_alignment() >= size_of(array.dtype)) continue;
      throw_error(Error::Kind::value, program.name, ": on a GPU, ", name_of(array.dtype),
                  " elements must lie at multiples of their size");
    }
  }
}

}  // namespace

Machine machine_of(int device) {
  const DeviceProperties& gpu = device_properties(device);
  return {gpu.multiprocessors, gpu.compute_capability, gpu.shared_bytes_per_block};
}

Launch helper_launch(const Program& program, Machine machine, std::int64_t reserved) {
  machine.scratch_limit -= reserved;
  const Tiling best = tilings_for(program, matrix_of(program), passes_of(program), machine).front();
  return emit(program, best, reserved);
}

std::vector<Candidate> list_candidates(const Program& program, const Machine& machine) {
  check_alignment(program);
  if (program.call) return program.call->family->cuda_candidates(program, machine);
  const auto own = std::make_shared<const Program>(program);
  const Matrix matrix = matrix_of(program);
  const Passes passes = passes_of(program);
  std::vector<Candidate> candidates;
  for (const Tiling& tiling : tilings_for(program, matrix, passes, machine)) {
    const auto launches = [=] {
      const auto [partial, total, bytes] = split_sums(*own, tiling);
      std::vector<Launch> both = {emit(partial, tiling)};
      if (!total.outputs.empty()) both.push_back(helper_launch(total, machine, bytes));
      return both;
    };
    candidates.push_back({schedule_name(tiling, matrix, passes), tiling.configuration(), launches});
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
