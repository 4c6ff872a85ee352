// The text that a compiler is given for a ty::Kernel: the user's source, and an entry point to it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/kernel/parameter.hpp"

namespace tilery::detail {

/// The entry point for a CPU runs a range of the grid's blocks on the calling thread, so that all
/// kernels share the library's threads and stacks. `words` are the packed parameters, in order.
using HostEntry = void(const std::int64_t* grid, std::int64_t begin, std::int64_t end, bool checked,
                       const std::int64_t* words);

/// What the text for a GPU defines under `gpu_shape_symbol`.
struct GpuShape {
  int threads;
  int cluster;
  int stage_bytes;
};
inline constexpr std::string_view gpu_shape_symbol = "tilery_shape";

/// The entry point's name, which profilers show.
std::string entry_symbol(std::string_view entry);

std::string kernel_text(std::string_view source, std::string_view entry,
                        const Specialization& form);

/// The lines of `source` that a compiler's log mentions, each with its number.
std::string quote_lines(std::string_view source, std::string_view log);

}  // namespace tilery::detail
