#include "runtime/kernel/parameter.hpp"

#include <algorithm>
#include <utility>

#include <tilery/tile/cuda/panels.hpp>

#include "runtime/message.hpp"

namespace tilery {
namespace detail {
namespace {

int unit_axis_of(const Tensor& tensor) {
  const int last = tensor.rank() - 1;
  if (last < 0) return 0;
  if (tensor.shape()[last] <= 1) return last;
  for (int axis = last; axis >= 0; --axis) {
    if (tensor.strides()[axis] == 1 && tensor.shape()[axis] > 1) return axis;
  }
  return -1;
}

/// Few classes, since each costs a compilation: whole 16-byte vectors, or nothing known.
void classify_alignment(const Tensor& tensor, ParameterType& type) {
  if (type.unit_axis < 0 || tensor.rank() == 0) return;
  const int vector = 16 / size_of(type.dtype);
  bool aligned = reinterpret_cast<std::uintptr_t>(tensor.data()) % 16 == 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const bool matters = axis != type.unit_axis && tensor.shape()[axis] > 1;
    aligned = aligned && (!matters || (tensor.strides()[axis] & (vector - 1)) == 0);
  }
  const std::int64_t extent = tensor.shape()[type.unit_axis];
  type.alignment = aligned ? vector : 1;
  type.divisor = extent % 16 == 0 ? 16 : (extent & (vector - 1)) == 0 ? vector : 1;
}

ParameterType type_of(const KernelArgument& argument, bool as_on_gpu) {
  ParameterType type = {
      argument.dtype_,     argument.read_only_ || (argument.pipelined_ && !argument.output_),
      argument.pipelined_, argument.multicast_,
      argument.output_,    argument.gather_,
      argument.stages_};
  if (argument.is_number_) return type;
  type.rank = std::max(argument.tensor_.rank(), 1);
  type.unit_axis = unit_axis_of(argument.tensor_);
  std::ranges::copy(argument.tile_, type.tile.begin());
  // A CPU gains too little from knowing to pay seconds for another compilation.
  const Tensor& tensor = argument.tensor_;
  if (!as_on_gpu && !tensor.device().is_cuda()) return type;
  classify_alignment(tensor, type);
  type.suits_tma = type.pipelined && tensor.rank() >= 2 &&
                   suits_tma(tensor.data(), size_of(type.dtype), tensor.rank(),
                             tensor.shape().data(), tensor.strides().data(), type.traffic());
  return type;
}

void check_options(const std::string& entry, const KernelOptions& options) {
  const auto require = [&](bool holds, const char* rule, const auto& value) {
    if (!holds) throw_error(Error::Kind::value, entry, ": ", rule, ", but got ", value);
  };
  require(options.threads >= 0 && options.threads <= 1024 && options.threads % 32 == 0,
          "threads must be a multiple of 32 up to 1024", options.threads);
  require(options.cluster >= 0 && options.cluster <= 8, "cluster must be 8 at most",
          options.cluster);
  require(options.stages >= 0 && options.stages <= max_stages, "stages must be 8 at most",
          options.stages);
  const Dims& grid = options.grid;
  require(!grid.empty() && grid.size() <= 3, "the grid must have 1 to 3 counts", grid);
  for (int axis = 0; axis < grid.size(); ++axis) {
    require(grid[axis] >= 0 && grid[axis] <= (axis == 0 ? 0x7fffffff : 0xffff),
            "the grid's counts must be from 0 to 2147483647, 65535 and 65535", grid);
  }
}

}  // namespace

Specialization specialize(const std::string& entry, const KernelOptions& options,
                          std::span<const KernelArgument> arguments, bool as_on_gpu) {
  check_options(entry, options);
  Specialization result;
  result.parameters.reserve(arguments.size());
  const Tensor* first = nullptr;
  for (const KernelArgument& argument : arguments) {
    result.parameters.push_back(type_of(argument, as_on_gpu));
    if (argument.is_number_) continue;
    if (argument.multicast_ && options.grid[0] % 2 != 0) {
      throw_error(Error::Kind::value, entry,
                  ": with a multicast argument the grid's x must be even, but got ", options.grid);
    }
    if (!argument.tensor_.defined()) {
      throw_error(Error::Kind::value, entry, ": argument ", result.parameters.size() - 1,
                  " is an undefined tensor");
    }
    if (first == nullptr) first = &argument.tensor_;
    if (argument.tensor_.device() != first->device()) {
      throw_error(Error::Kind::value, entry, ": the arguments must be on one device, but got ",
                  first->device(), " and ", argument.tensor_.device());
    }
  }
  if (as_on_gpu || (first != nullptr && first->device().is_cuda())) {
    result.device = as_on_gpu ? Device::cuda() : first->device();
    result.threads = options.threads;
    result.cluster = options.cluster;
  } else {
    result.checked = options.checked;
  }
  return result;
}

std::int64_t* pack(const ParameterType& type, const KernelArgument& argument, std::int64_t* words) {
  const Tensor& tensor = argument.tensor_;
  *words++ = argument.is_number_ ? argument.bits_ : reinterpret_cast<std::int64_t>(tensor.data());
  for (int axis = 0; axis < type.rank; ++axis)
    *words++ = tensor.rank() > 0 ? tensor.shape()[axis] : 1;
  for (int axis = 0; axis < type.rank; ++axis) {
    if (axis != type.unit_axis) *words++ = tensor.strides()[axis];
  }
  return words;
}

}  // namespace detail

KernelArgument partition(KernelArgument tensor, const Dims& tile) {
  if (tensor.is_number_ || !tensor.tile_.empty()) {
    detail::throw_error(Error::Kind::type, "partition: the first argument must be a tensor");
  }
  const int most = std::clamp(tensor.tensor_.rank(), 1, 4);
  const auto fits = [](std::int64_t extent) { return extent > 0 && extent <= 1 << 24; };
  if (tile.empty() || tile.size() > most || !std::ranges::all_of(tile, fits)) {
    detail::throw_error(Error::Kind::value, "partition: a tile of the shape ",
                        tensor.tensor_.shape(), " has 1 to ", most,
                        " extents from 1 to 2^24, but got ", tile);
  }
  tensor.tile_ = tile;
  return tensor;
}

namespace {

KernelArgument in_pipeline(const char* function, KernelArgument partition, int stages) {
  if (partition.tile_.empty()) {
    detail::throw_error(Error::Kind::type, function, ": the argument must be a partition");
  }
  if (stages < 0 || stages > detail::max_stages) {
    detail::throw_error(Error::Kind::value, function, ": stages must be from 0 to 8, but got ",
                        stages);
  }
  partition.stages_ = stages;
  partition.pipelined_ = true;
  partition.multicast_ = partition.gather_ = partition.output_ = false;
  return partition;
}

}  // namespace

KernelArgument pipelined(KernelArgument partition, int stages) {
  return in_pipeline("pipelined", std::move(partition), stages);
}

KernelArgument pipelined_gather(KernelArgument partition, int stages) {
  KernelArgument result = in_pipeline("pipelined_gather", std::move(partition), stages);
  result.gather_ = true;
  return result;
}

KernelArgument pipelined_output(KernelArgument partition) {
  KernelArgument result = in_pipeline("pipelined_output", std::move(partition), 0);
  result.output_ = true;
  return result;
}

KernelArgument multicast(KernelArgument partition, int stages) {
  KernelArgument result = in_pipeline("multicast", std::move(partition), stages);
  result.multicast_ = true;
  return result;
}

}  // namespace tilery
