// The text that a compiler is given for a ty::Kernel: the user's source, and an entry point to it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <tilery/tile/cuda/panels.hpp>

#include "runtime/kernel/parameter.hpp"

namespace tilery::detail {

/// The entry point for a CPU runs a range of the grid's blocks on the calling thread, so that all
/// kernels share the library's threads and stacks. `words` are the packed parameters, in order.
using HostEntry = void(const std::int64_t* grid, std::int64_t begin, std::int64_t end,
                       int checked_stages, const std::int64_t* words);

/// What the text for a GPU defines under `gpu_shape_symbol`.
struct GpuShape {
  int threads;
  int cluster;
  int starts_early;
  Demands demands;
};
inline constexpr std::string_view gpu_shape_symbol = "tilery_shape";

/// Whether a kernel that was compiled from `kernel_text` needs the epilogue staging buffer.
bool uses_staging(std::string_view cubin);

/// The entry point's name, which profilers show.
std::string entry_symbol(std::string_view entry);

std::string kernel_text(std::string_view source, std::string_view entry,
                        const Specialization& form);

/// The lines of `source` that a compiler's log mentions, each with its number.
std::string quote_lines(std::string_view source, std::string_view log);

/// Throws a compiler's error again, with the entry's name and those lines.
[[noreturn]] void throw_with_lines(const Error& error, std::string_view source,
                                   std::string_view entry);

}  // namespace tilery::detail
