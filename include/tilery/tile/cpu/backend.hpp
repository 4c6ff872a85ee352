// The CPU back end, and the loop that runs blocks on it.
#pragma once

#include <cstdio>
#include <memory>
#include <string>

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
/// launch is checked if it has `checked_stages`, which needs `MayCheck`.
template <bool MayCheck = true, class Kernel, class... Args, int... Is>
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
  using Context = CpuContext<(demands.inputs > 0), MayCheck>;
  [[maybe_unused]] If<MayCheck, std::unique_ptr<Checks>, bool> owner{};
  Checks* checks = nullptr;
  if constexpr (MayCheck) {
    if (checked_stages > 0) checks = (owner = std::make_unique<Checks>()).get();
  }
  [[maybe_unused]] Array<CpuRing, sizeof...(Args)> rings;
  if (begin == end) return;
  Coordinate<3> ids{{begin % grid.x, begin / grid.x % grid.y, begin / grid.x / grid.y}};
  const Coordinate<3> counts{{grid.x, grid.y, grid.z}};
  const Context context{ids, counts, checks};
  for (int64 i = begin; i < end; ++i) {
    context.if_checked([&](auto& all) {
      all.begin_block(ids, starts_early<Kernel>);
      (rings[Is].begin_block(&all, demand_of<Args>(), stages), ...);
    });
    try {
      if constexpr (can_launch<Block<Context>, Kernel,
                               Plain<decltype(on_cpu(args, rings[0]))>...>()) {
        kernel(Block<Context>(context), on_cpu(args, rings[Is])...);
      }
      require(context.ids[0] % 2 == 0 ||
                  ((!is_multicast<Args> || rings[Is].repeats_earlier_block()) && ...),
              "the two blocks of a pair loaded different tiles of a multicast partition");
    } catch (const Error& error) {
      char block[80];
      std::snprintf(block, sizeof block, "block (%lld,%lld,%lld): ", static_cast<long long>(ids[0]),
                    static_cast<long long>(ids[1]), static_cast<long long>(ids[2]));
      throw Error(error.kind(), std::string(block).append(error.what()));
    }
    for (int d = 0; d < 3 && ++ids[d] == counts[d]; ++d) ids[d] = 0;
  }
}

}  // namespace tilery::detail
