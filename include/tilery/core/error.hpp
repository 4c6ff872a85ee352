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

/// Not constexpr on purpose: reaching it during constant evaluation is a compile error.
[[noreturn]] TILERY_KERNEL void fail(const char* rule) {
#if defined(__CUDA_ARCH__)
  if (threadIdx.x == 0) printf("tilery: %s\n", rule);
  __syncwarp(__activemask());
  __trap();
  __builtin_unreachable();
#else
  throw Error(Error::Kind::value, rule);
#endif
}

TILERY_KERNEL constexpr void require(bool holds, const char* rule) {
  if (!holds) fail(rule);
}

}  // namespace detail
}  // namespace tilery

#define TILERY_DETAIL_TEXT(x) #x
#define TILERY_DETAIL_LINE(x) TILERY_DETAIL_TEXT(x)

/// Checks a scalar condition in a kernel, in every build. On a CPU `launch` throws ty::Error; on a
/// GPU the kernel traps.
#define TILERY_ASSERT(...)                                           \
  ::tilery::detail::require(static_cast<bool>(__VA_ARGS__), __FILE__ \
                            ":" TILERY_DETAIL_LINE(__LINE__) ": assertion failed: " #__VA_ARGS__)
