#include "runtime/kernel/report.hpp"

#include "runtime/elf.hpp"
#include "runtime/kernel/launcher.hpp"
#include "runtime/kernel/source.hpp"

namespace tilery::detail {
namespace {

/// The most shared memory that a block may ask for.
int shared_bytes_of(int capability) {
  if (capability == 80 || capability == 87) return 163 * 1024;
  return capability >= 90 && capability < 120 ? 227 * 1024 : 99 * 1024;
}

}  // namespace

KernelReport report_on(const Kernel& kernel, const KernelOptions& options,
                       std::span<const KernelArgument> arguments, const std::string& architecture) {
  const Specialization form = specialize(kernel.entry(), options, arguments, true);
  const std::string text = kernel_text(kernel.source(), kernel.entry(), form);
  KernelReport report;
  try {
    report.cubin = compile_cubin(text, architecture);
    report.ptx = compile_ptx("#define TILERY_DETAIL_NOTES\n" + text, architecture);
  } catch (const Error& error) {
    throw_with_lines(error, kernel.source(), kernel.entry());
  }
  const auto shape = read_constant<GpuShape>(report.cubin.image, gpu_shape_symbol);
  report.threads = shape.threads;
  report.shared_bytes = report.cubin.shared_bytes;
  if (shape.demands.inputs > 0) {
    const int capability = std::stoi(architecture.substr(3));
    const int free = shared_bytes_of(capability) - report.cubin.shared_bytes;
    const bool staging = uses_staging(report.cubin.image);
    report.shared_bytes += dynamic_shared_bytes(shape, options.stages, free, capability, staging);
    report.stages =
        fitting_stages(shape.demands, stages_or_default(options.stages), free, capability, staging);
  }
  return report;
}

}  // namespace tilery::detail
