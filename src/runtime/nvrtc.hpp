// Compiles CUDA source with NVRTC, which is opened at first use and needs no GPU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::detail {

struct Cubin {
  std::string image;
  std::string log;        ///< Warnings, and ptxas's report.
  int registers = 0;      ///< The most that a thread of any kernel in the source uses.
  int spilled_bytes = 0;  ///< Spill stores, over all functions.
  int shared_bytes = 0;   ///< The most static shared memory of any kernel.
  int stack_bytes = 0;    ///< The largest frame: not 0 if an array missed the registers.
};

/// `architecture` is "sm_90a", say. The source may include any header-only <tilery/...> header.
/// Uses no cache. A failure throws, with the compiler's log.
Cubin compile_cubin(std::string_view source, std::string_view architecture);

/// The PTX, in which `.loc` directives lead from each instruction back to the source's lines.
std::string compile_ptx(std::string_view source, std::string_view architecture);

/// How many times this process has run NVRTC.
std::int64_t compile_count();

/// Everything but the source that decides what `compile_cubin` returns.
std::string compiler_identity(std::string_view architecture);

struct NvrtcInfo {
  int version = 0;  ///< 13000 for 13.0, as the driver counts.
  std::string path;
  std::int64_t bytes = 0;
};
/// Throws, saying what to do, if there is no NVRTC.
const NvrtcInfo& nvrtc_info();
bool has_nvrtc();

/// More folders to look in; Python gives those where NVIDIA's wheels put the library.
void add_nvrtc_folders(const std::vector<std::string>& folders);

}  // namespace tilery::detail
