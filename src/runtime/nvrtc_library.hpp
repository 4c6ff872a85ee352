// Finds and opens NVRTC, at first use.
#pragma once

#include <cstddef>

#include "runtime/nvrtc.hpp"

namespace tilery::detail {

struct NvrtcProgram;

// X(NVRTC's name without "nvrtc", result, parameters...). A result of 0 is success.
#define TILERY_DETAIL_NVRTC_FUNCTIONS(X)                                                   \
  X(Version, int, int*, int*)                                                              \
  X(GetNumSupportedArchs, int, int*)                                                       \
  X(GetSupportedArchs, int, int*)                                                          \
  X(GetErrorString, const char*, int)                                                      \
  X(CreateProgram, int, NvrtcProgram**, const char*, const char*, int, const char* const*, \
    const char* const*)                                                                    \
  X(DestroyProgram, int, NvrtcProgram**)                                                   \
  X(CompileProgram, int, NvrtcProgram*, int, const char* const*)                           \
  X(GetProgramLogSize, int, NvrtcProgram*, std::size_t*)                                   \
  X(GetProgramLog, int, NvrtcProgram*, char*)                                              \
  X(GetPTXSize, int, NvrtcProgram*, std::size_t*)                                          \
  X(GetPTX, int, NvrtcProgram*, char*)                                                     \
  X(GetCUBINSize, int, NvrtcProgram*, std::size_t*)                                        \
  X(GetCUBIN, int, NvrtcProgram*, char*)

struct Nvrtc {
#define TILERY_DETAIL_ROW(name, result, ...) result (*name)(__VA_ARGS__) = nullptr;
  TILERY_DETAIL_NVRTC_FUNCTIONS(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW
  NvrtcInfo info;
};

/// The first NVRTC that is new enough and compiles for this compute capability: 90 for 9.0, or 0
/// for any. Throws if there is none; a later call looks again.
const Nvrtc& nvrtc(int capability = 0);

}  // namespace tilery::detail
