// Reads a constant out of a cubin on the host, so that a kernel can tell its launcher what the
// compiler worked out (its shared memory, say) with no copy from the GPU.
#pragma once

#include <cstddef>
#include <string_view>

namespace tilery::detail {

/// The initial value of the variable `name`, which must take exactly `bytes`.
void read_symbol(std::string_view image, std::string_view name, void* value, std::size_t bytes);

/// Reads `extern "C" __device__ const T name = ...;`.
template <class T>
T read_constant(std::string_view image, std::string_view name) {
  T value;
  read_symbol(image, name, &value, sizeof(T));
  return value;
}

}  // namespace tilery::detail
