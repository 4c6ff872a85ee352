// The CPU back end, and the loop that runs a grid on it.
#pragma once

#include <tilery/tile/block.hpp>
#include <tilery/tile/cpu/context.hpp>
#include <tilery/tile/cpu/elementwise.hpp>
#include <tilery/tile/cpu/memory.hpp>
#include <tilery/tile/cpu/mma.hpp>
#include <tilery/tile/cpu/ranges.hpp>
#include <tilery/tile/cpu/rearrange.hpp>
#include <tilery/tile/cpu/reduce.hpp>
#include <tilery/tile/grid.hpp>

namespace tilery::detail {

/// A checked grid runs on one thread, in order, so that its report is always the same.
template <class Kernel, class... Args>
void run_on_cpu(bool checked, Grid grid, const Kernel& kernel, const Args&... args) {
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
  static_assert(
      never<Kernel>,
      "a CPU kernel cannot be built with -ffast-math or -Ofast, which break exp and its kin");
#endif
  Writers writers;
  const auto run = [&](int64 begin, int64 end) {
    for (int64 i = begin; i < end; ++i) {
      const CpuContext context{{{i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y}},
                               {{grid.x, grid.y, grid.z}},
                               checked ? &writers : nullptr};
      try {
        kernel(Block<CpuContext>(context), args...);
      } catch (const Error& error) {
        throw Error(error.kind(), "block " + text_of(context.ids) + ": " + error.what());
      }
    }
  };
  if (checked) {
    run(0, grid.x * grid.y * grid.z);
  } else {
    balanced_for(grid.x * grid.y * grid.z, run);
  }
}

}  // namespace tilery::detail
