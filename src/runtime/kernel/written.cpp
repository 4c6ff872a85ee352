#include "runtime/kernel/written.hpp"

#include <atomic>

#include "runtime/disk_cache.hpp"
#include "runtime/gpu.hpp"
#include "runtime/kernel/host_compiler.hpp"
#include "runtime/kernel/source.hpp"
#include "runtime/message.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/parallel_jobs.hpp"

namespace tilery::detail {
namespace {

bool compiles_for_gpu(const std::string& text, const DeviceProperties& gpu) {
  const std::string whole = gpu.preamble + text;
  const auto answer = [&] {
    try {
      compile_cubin(whole, gpu.architecture);
      return "yes";
    } catch (const Error&) {
      return "no";
    }
  };
  const std::string key = join(compiler_identity(gpu.architecture), "\n", whole);
  return cache_fetch("compiles", key, answer) == "yes";
}

bool writes(const std::string& source, const std::string& entry, Specialization form,
            std::size_t position) {
  ParameterType& type = form.parameters[position];
  if (type.rank == 0 || type.read_only) return false;
  if (type.output) return true;
  type.read_only = true;
  const std::string text = kernel_text(source, entry, form);
  return form.device.is_cuda() ? !compiles_for_gpu(text, device_properties(form.device.index()))
                               : !compiles_for_host(text);
}

}  // namespace

std::vector<std::size_t> written_parameters(const std::string& source, const std::string& entry,
                                            const Specialization& form) {
  std::vector<std::atomic<bool>> answers(form.parameters.size());
  parallel_jobs(answers.size(), most_compilers(),
                [&](std::size_t i) { answers[i] = writes(source, entry, form, i); });
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (answers[i]) positions.push_back(i);
  }
  return positions;
}

}  // namespace tilery::detail
