// Binds a user's kernel to its grid.
#include "exec/replacement.hpp"

namespace tilery {

std::vector<KernelArgument> detail::kernel_arguments(std::span<const Value> values) {
  std::vector<KernelArgument> arguments;
  for (const Value& value : values) {
    const Scalar* number = value.number();
    if (number == nullptr) {
      arguments.emplace_back(value.tensor() != nullptr ? *value.tensor() : Tensor());
    } else if (number->kind() == Scalar::Kind::real) {
      arguments.emplace_back(number->real());
    } else if (number->kind() == Scalar::Kind::integer) {
      arguments.emplace_back(number->integer());
    } else {
      arguments.emplace_back(number->integer() != 0);
    }
  }
  return arguments;
}

Replacement replacement(Kernel kernel, const KernelOptions& options) {
  return [kernel = std::move(kernel), options](std::span<const Value> values, Stream stream) {
    KernelOptions launch = options;
    launch.stream = stream;
    kernel.launch(launch, detail::kernel_arguments(values));
  };
}

}  // namespace tilery
