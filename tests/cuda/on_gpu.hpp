// Runs an example's launches on copies of its memory on the GPU.
#pragma once

#include "cuda/candidates.hpp"
#include "runtime/memory.hpp"
#include "support/program_check.hpp"

namespace tilery::test {

inline std::vector<detail::Candidate> gpu_candidates(const detail::Program& program) {
  return detail::emitter::list_candidates(program, detail::emitter::machine_of(0));
}

inline void run_on_gpu(const Launches& launches, Memory& memory, const detail::Number* scalars) {
  const Device gpu = Device::cuda();
  std::vector<std::shared_ptr<void>> copies;
  std::vector<void*> buffers;
  for (const auto& buffer : memory) {
    buffers.push_back(copies.emplace_back(detail::allocate(buffer.size(), gpu)).get());
    detail::copy_bytes(buffers.back(), gpu, buffer.data(), Device::cpu(), buffer.size(), nullptr);
  }
  const auto scratch = detail::allocate(scratch_bytes_of(launches), gpu);
  for (const detail::Launch& launch : launches)
    launch.code->load(0)->run({buffers.data(), scalars, scratch.get()});
  for (std::size_t i = 0; i < memory.size(); ++i) {
    detail::copy_bytes(memory[i].data(), Device::cpu(), buffers[i], gpu, memory[i].size(), nullptr);
  }
}

}  // namespace tilery::test
