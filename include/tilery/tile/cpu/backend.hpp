// The CPU back end, and the loop that runs blocks on it.
#pragma once

#include <memory>

#include <tilery/tile/arguments.hpp>
#include <tilery/tile/block.hpp>
#include <tilery/tile/cpu/context.hpp>
#include <tilery/tile/cpu/elementwise.hpp>
#include <tilery/tile/cpu/memory.hpp>
#include <tilery/tile/cpu/mma.hpp>
#include <tilery/tile/cpu/pipeline.hpp>
#include <tilery/tile/cpu/rearrange.hpp>
#include <tilery/tile/cpu/reduce.hpp>
#include <tilery/tile/grid.hpp>

namespace tilery::detail {

/// A checked launch has the stages that an H100 would give it.
inline constexpr int checked_shared_bytes = 227 * 1024;

/// Runs the blocks that are numbered from `begin` to before `end`, in order, on this thread. The
/// launch is checked if it has `checked_stages`.
template <class Kernel, class... Args, int... Is>
void run_blocks(Sequence<Is...> /*positions*/, Grid grid, int64 begin, int64 end,
                int checked_stages, const Kernel& kernel, const Args&... args) {
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
  static_assert(
      never<Kernel>,
      "a CPU kernel cannot be built with -ffast-math or -Ofast, which break exp and its kin");
#endif
  constexpr Demands demands = demands_of<Args...>();
  int stages = checked_stages;
  if (demands.inputs > 0 && checked_stages > 0) {
    stages = fitting_stages(demands, checked_stages, checked_shared_bytes, 90);
    require(stages > 0, "launch: the pipelined tiles do not fit in a GPU's shared memory");
  }
  using Context = CpuContext<(demands.inputs > 0)>;
  const auto checks = checked_stages > 0 ? std::make_unique<Checks>() : nullptr;
  [[maybe_unused]] Array<CpuRing, sizeof...(Args)> rings;
  for (int64 i = begin; i < end; ++i) {
    const Context context{{{i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y}},
                          {{grid.x, grid.y, grid.z}},
                          checks.get()};
    if (checks != nullptr) {
      checks->begin_block(context.ids);
      (rings[Is].begin_block(checks.get(), demand_of<Args>(), stages), ...);
    }
    try {
      if constexpr (can_launch<Block<Context>, Kernel,
                               Plain<decltype(on_cpu(args, rings[0]))>...>()) {
        kernel(Block<Context>(context), on_cpu(args, rings[Is])...);
      }
      require(context.ids[0] % 2 == 0 ||
                  ((!is_multicast<Args> || rings[Is].repeats_earlier_block()) && ...),
              "the two blocks of a pair loaded different tiles of a multicast partition");
    } catch (const Error& error) {
      throw Error(error.kind(), "block " + text_of(context.ids) + ": " + error.what());
    }
  }
}

}  // namespace tilery::detail
