// How tilery reports a broken rule: an exception on the host, a trap on a GPU.
#pragma once

#include <tilery/core/config.hpp>

#if TILERY_HOSTED
#include <cstdio>
#include <stdexcept>
#endif

namespace tilery {

#if TILERY_HOSTED
/// Everything that tilery throws.
class Error : public std::runtime_error {
 public:
  /// Python raises ValueError, TypeError, MemoryError and RuntimeError for these.
  enum class Kind : uint8 { value, type, memory, runtime };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};
#endif

namespace detail {

// Any call in a kernel, printf included, makes the assembler serialise its wgmma instructions. So
// on a GPU the library's own rules trap without a word unless this is defined.
#if defined(TILERY_EXPLAIN_TRAPS)
inline constexpr bool explain_traps = true;
#else
inline constexpr bool explain_traps = false;
#endif

/// Not constexpr on purpose: reaching it during constant evaluation is a compile error.
template <bool Explain = explain_traps>
[[noreturn]] TILERY_KERNEL void fail([[maybe_unused]] const char* rule) {
#if defined(__CUDA_ARCH__)
  if constexpr (Explain) {
    if (threadIdx.x == __ffs(__activemask()) - 1) printf("tilery: %s\n", rule);
    __nanosleep(1000000);  // The first trap ends every warp, also the one that is still printing.
  }
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
  // With a `trap` in it, a pipeline's consumer cannot use the registers that the producers hand
  // over. A breakpoint assembles to the same instruction, and has no such effect.
  asm volatile("brkpt; exit;");
#else
  __trap();
#endif
  __builtin_unreachable();
#else
  throw Error(Error::Kind::value, rule);
#endif
}

template <bool Explain = explain_traps>
TILERY_KERNEL constexpr void require(bool holds, const char* rule) {
  if (!holds) fail<Explain>(rule);
}

}  // namespace detail
}  // namespace tilery

#define TILERY_DETAIL_TEXT(x) #x
#define TILERY_DETAIL_LINE(x) TILERY_DETAIL_TEXT(x)

/// Checks a scalar condition in a kernel, in every build. On a CPU `launch` throws ty::Error; on a
/// GPU the kernel prints the condition and traps.
#define TILERY_ASSERT(...)            \
  ::tilery::detail::require<true>(    \
      static_cast<bool>(__VA_ARGS__), \
      __FILE__ ":" TILERY_DETAIL_LINE(__LINE__) ": assertion failed: " #__VA_ARGS__)
