// launch(ty::cpu, ...).
#pragma once

#include <chrono>

#include <tilery/tile/arguments.hpp>
#include <tilery/tile/cuda/panels.hpp>
#include <tilery/tile/grid.hpp>
#include <tilery/tile/partition.hpp>

// nvcc's device pass never runs a CPU block, and need not parse the vector library.
#if !defined(__CUDA_ARCH__)
#include <tilery/tile/cpu/backend.hpp>
#include <tilery/tile/cpu/kernel_stack.hpp>
#endif

namespace tilery {

struct CpuTarget {
  /// Runs blocks one at a time, and throws if one breaks a rule that a GPU relies on.
  template <int Stages = detail::default_stages>
  [[nodiscard]] static constexpr CpuTarget checked(
      detail::LaunchOption<0, 0, Stages> /*stages*/ = {}) {
    return {Stages};
  }

  int checked_stages_ = 0;  ///< 0 unless the launch is checked.
};

inline constexpr CpuTarget cpu{};

/// Calls kernel(block, args...) for each block of the grid, and returns when all have finished.
template <class Kernel, class... Args>
void launch([[maybe_unused]] CpuTarget target, [[maybe_unused]] Grid blocks,
            [[maybe_unused]] const Kernel& kernel, [[maybe_unused]] const Args&... args) {
#if !defined(__CUDA_ARCH__)
  if constexpr ((detail::is_multicast<Args> || ...)) detail::check_pairs(blocks);
  blocks = grid(blocks.x, blocks.y, blocks.z);
  detail::share_blocks(blocks.x * blocks.y * blocks.z, target.checked_stages_ > 0,
                       [&](int64 begin, int64 end) {
                         detail::run_blocks(detail::Indices<sizeof...(Args)>{}, blocks, begin, end,
                                            target.checked_stages_, kernel, args...);
                       });
#endif
}

/// Returns the mean milliseconds of one launch.
template <class Kernel, class... Args>
double launch(CpuTarget target, Timing timing, Grid blocks, const Kernel& kernel,
              const Args&... args) {
  detail::check(timing);
  for (int i = 0; i < timing.warmup; ++i) launch(target, blocks, kernel, args...);
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < timing.repeats; ++i) launch(target, blocks, kernel, args...);
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;
  return spent.count() / timing.repeats;
}

}  // namespace tilery
