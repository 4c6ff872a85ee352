// The rules that a launch's arguments must follow, on either back end.
#pragma once

#include <tilery/core/error.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/tile/grid.hpp>

namespace tilery::detail {

template <class Block, class Kernel, class... Args>
TILERY_KERNEL constexpr bool can_launch() {
  static_assert(__is_trivially_copyable(Kernel) && (__is_trivially_copyable(Args) && ...),
                "a kernel and its arguments are copied as bytes: pass views and plain values");
  constexpr bool callable =
      requires(const Kernel& kernel, Block block, const Args&... args) { kernel(block, args...); };
  static_assert(callable,
                "a kernel needs a const operator()(auto block, ...) with one more "
                "parameter for each argument of launch");
  return callable;
}

/// Whether a kernel asks to be started before the stream's previous one has finished.
template <class Kernel>
inline constexpr bool starts_early = requires { requires Kernel::starts_early; };

TILERY_KERNEL constexpr void check(Timing timing) {
  require(timing.warmup >= 0 && timing.repeats > 0,
          "launch: timing needs warmup >= 0 and repeats > 0");
}

}  // namespace tilery::detail
