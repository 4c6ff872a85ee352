#include "runtime/kernel/launcher.hpp"

#include <algorithm>
#include <memory_resource>

#include <tilery/tile/cpu/kernel_stack.hpp>
#include <tilery/tile/cuda/tensor_map.hpp>

#include "runtime/elf.hpp"
#include "runtime/gpu.hpp"
#include "runtime/gpu_kernel.hpp"
#include "runtime/kernel/host_compiler.hpp"
#include "runtime/kernel/source.hpp"
#include "runtime/memory.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

using Arguments = std::span<const KernelArgument>;

std::array<std::int64_t, 3> counts_of(const Dims& grid) {
  std::array<std::int64_t, 3> counts = {1, 1, 1};
  std::ranges::copy(grid, counts.begin());
  return counts;
}

struct HostLauncher {
  HostEntry* function;
  std::vector<ParameterType> types;

  void operator()(const KernelOptions& options, Arguments arguments) const {
    std::vector<std::int64_t> words;
    for (std::size_t i = 0; i < types.size(); ++i) {
      words.resize(words.size() + static_cast<std::size_t>(types[i].words()));
      pack(types[i], arguments[i], words.data() + words.size() - types[i].words());
      if (types[i].rank > 0 && !types[i].read_only)
        advise_huge_pages_if_fresh(arguments[i].tensor_);
    }
    const auto grid = counts_of(options.grid);
    const int stages = stages_or_default(options.stages);
    share_blocks(grid[0] * grid[1] * grid[2], options.checked, [&](int64 begin, int64 end) {
      function(grid.data(), begin, end, options.checked ? stages : 0, words.data());
    });
  }
};

class GpuLauncher {
 public:
  GpuLauncher(const GpuKernel& kernel, const Specialization& form)
      : kernel_(&kernel),
        form_(form),
        shape_(read_constant<GpuShape>(kernel.image(), gpu_shape_symbol)),
        staging_(uses_staging(kernel.image())) {
    const DeviceProperties& properties = device_properties(form.device.index());
    free_shared_bytes_ = properties.shared_bytes_per_block - kernel.static_shared_bytes();
    capability_ = properties.compute_capability;
    pairs_ = capability_ == 90 &&
             std::ranges::any_of(form.parameters, std::identity{}, &ParameterType::multicast);
    if (shape_.demands.inputs > 0 && capability_ >= 90) {
      encode_ = reinterpret_cast<EncodeTiled>(driver_function("cuTensorMapEncodeTiled"));
    }
  }

  void operator()(const KernelOptions& options, Arguments arguments) const {
    const auto [x, y, z] = counts_of(options.grid);
    if (x == 0 || y == 0 || z == 0) return;
    if (x * shape_.cluster > 0x7fffffff) {
      throw_error(Error::Kind::value, "the grid ", options.grid, " in clusters of ", shape_.cluster,
                  " has more than 2147483647 blocks along x");
    }
    const auto narrow = [](std::int64_t value) { return static_cast<std::uint32_t>(value); };
    const GpuLaunch launch = {
        {narrow(x * shape_.cluster), narrow(y), narrow(z)},
        narrow(shape_.threads),
        narrow(pairs_ ? 2 : shape_.cluster),
        narrow(dynamic_shared_bytes(shape_, options.stages, free_shared_bytes_, capability_,
                                    staging_)),
        shape_.starts_early != 0 && capability_ >= 90};
    std::byte stack[4096];
    std::pmr::monotonic_buffer_resource memory(stack, sizeof stack);
    std::pmr::vector<void*> parameters(arguments.size(), &memory);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      parameters[i] = parameter(form_.parameters[i], arguments[i], memory);
    }
    kernel_->launch(launch, options.stream, parameters.data());
  }

 private:
  void* parameter(const ParameterType& type, const KernelArgument& argument,
                  std::pmr::memory_resource& memory) const {
    const std::size_t bytes = sizeof(std::int64_t) * static_cast<std::size_t>(type.words());
    if (!type.pipelined) {
      void* words = memory.allocate(bytes);
      pack(type, argument, static_cast<std::int64_t*>(words));
      return words;
    }
    // A Streamed: the descriptor, then the view, then padding that the driver also copies.
    auto* map = static_cast<TensorMap*>(
        memory.allocate(sizeof(TensorMap) + bytes + alignof(TensorMap), alignof(TensorMap)));
    const Tensor& tensor = argument.tensor_;
    const int element = size_of(type.dtype);
    const ContextScope scope(open_gpu(form_.device.index()));
    const bool served = tma_supports(capability_, element, tensor.rank(), tensor.shape().data(),
                                     tensor.strides().data());
    *map = describe_tensor(served ? encode_ : nullptr, tensor.data(), element, tensor.rank(),
                           tensor.shape().data(), tensor.strides().data(),
                           {type.tile[0], type.tile[1] * element}, type.traffic());
    if (capability_ == 90 && type.suits_tma && !map->usable) {
      throw_error(Error::Kind::runtime, "the driver refused a tensor map for the shape ",
                  tensor.shape(), " and the strides ", tensor.strides());
    }
    pack(type, argument, reinterpret_cast<std::int64_t*>(map + 1));
    return map;
  }

  const GpuKernel* kernel_;
  Specialization form_;
  GpuShape shape_;
  bool staging_;
  int free_shared_bytes_ = 0;
  int capability_ = 0;
  bool pairs_ = false;
  EncodeTiled encode_ = nullptr;
};

}  // namespace

int dynamic_shared_bytes(const GpuShape& shape, int stages, int free_bytes, int capability,
                         bool staging) {
  if (shape.demands.inputs == 0) return 0;
  const int bytes =
      pipeline_bytes(shape.demands, stages_or_default(stages), free_bytes, capability, staging);
  if (bytes == 0) {
    throw_error(Error::Kind::value, "the pipelined tiles take ",
                shape.demands.stage_bytes + shape.demands.fixed_bytes,
                " bytes, which do not fit in ", free_bytes, " bytes of shared memory");
  }
  return bytes;
}

KernelLauncher make_launcher(const std::string& source, const std::string& entry,
                             const Specialization& form) {
  const std::string text = kernel_text(source, entry, form);
  const std::string symbol = entry_symbol(entry);
  try {
    if (form.device.is_cuda())
      return GpuLauncher(load_kernel(text, symbol, form.device.index()), form);
    return HostLauncher{reinterpret_cast<HostEntry*>(load_host_function(text, symbol)),
                        form.parameters};
  } catch (const Error& error) {
    throw_with_lines(error, source, entry);
  }
}

}  // namespace tilery::detail
