// Runs an example's executable on copies of its memory on the GPU.
#pragma once

#include "runtime/memory.hpp"
#include "support/program_check.hpp"

namespace tilery::test {

inline void run_on_gpu(const detail::Executable& executable, Memory& memory,
                       const detail::Number* scalars) {
  const Device gpu = Device::cuda();
  std::vector<std::shared_ptr<void>> copies;
  std::vector<void*> buffers;
  for (const auto& buffer : memory) {
    buffers.push_back(copies.emplace_back(detail::allocate(buffer.size(), gpu)).get());
    detail::copy_bytes(buffers.back(), gpu, buffer.data(), Device::cpu(), buffer.size(), nullptr);
  }
  const auto workspace = detail::allocate(executable.workspace_bytes(), gpu);
  executable.run({buffers.data(), scalars, workspace.get()});
  for (std::size_t i = 0; i < memory.size(); ++i) {
    detail::copy_bytes(memory[i].data(), Device::cpu(), buffers[i], gpu, memory[i].size(), nullptr);
  }
}

}  // namespace tilery::test
