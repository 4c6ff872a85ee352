// The CPU back end, and the loop that runs blocks on it.
#pragma once

#include <tilery/tile/arguments.hpp>
#include <tilery/tile/block.hpp>
#include <tilery/tile/cpu/context.hpp>
#include <tilery/tile/cpu/elementwise.hpp>
#include <tilery/tile/cpu/memory.hpp>
#include <tilery/tile/cpu/mma.hpp>
#include <tilery/tile/cpu/rearrange.hpp>
#include <tilery/tile/cpu/reduce.hpp>
#include <tilery/tile/grid.hpp>

namespace tilery::detail {

/// Runs the blocks that are numbered from `begin` to before `end`, in order, on this thread.
template <class Kernel, class... Args>
void run_blocks(Grid grid, int64 begin, int64 end, bool checked, const Kernel& kernel,
                const Args&... args) {
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
  static_assert(
      never<Kernel>,
      "a CPU kernel cannot be built with -ffast-math or -Ofast, which break exp and its kin");
#endif
  Writers writers;
  for (int64 i = begin; i < end; ++i) {
    const CpuContext context{{{i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y}},
                             {{grid.x, grid.y, grid.z}},
                             checked ? &writers : nullptr};
    try {
      if constexpr (can_launch<Block<CpuContext>, Kernel, Args...>()) {
        kernel(Block<CpuContext>(context), args...);
      }
    } catch (const Error& error) {
      throw Error(error.kind(), "block " + text_of(context.ids) + ": " + error.what());
    }
  }
}

}  // namespace tilery::detail
