// What a launch is given besides the kernel: the grid of blocks, and how to time it.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>

namespace tilery {

struct Grid {
  int64 x = 1;
  int64 y = 1;
  int64 z = 1;
};

/// A grid with a count of 0 runs nothing. The limits are a GPU's, and hold on a CPU too, so that a
/// kernel which passes there also starts here.
TILERY_KERNEL constexpr Grid grid(int64 x, int64 y = 1, int64 z = 1) {
  detail::require(x >= 0 && y >= 0 && z >= 0, "grid: a count is negative");
  detail::require(x <= 0x7fffffff && y <= 0xffff && z <= 0xffff,
                  "grid: the limits are 2147483647, 65535 and 65535 blocks");
  return {x, y, z};
}

namespace detail {
/// ty::threads, ty::cluster or ty::stages. Each setting is 0 unless given.
template <int Threads, int Cluster, int Stages>
struct LaunchOption {};

TILERY_KERNEL void check_pairs(Grid blocks) {
  require(blocks.x % 2 == 0, "launch: with a multicast argument, the grid's x must be even");
}

}  // namespace detail

/// The kernel runs warmup + repeats times on the same arguments.
struct Timing {
  int warmup = 3;
  int repeats = 20;
};

}  // namespace tilery
