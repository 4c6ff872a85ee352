// ty::cuda(stream, options...): where and in what shape to launch.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/stream.hpp>
#include <tilery/tile/cuda/panels.hpp>
#include <tilery/tile/grid.hpp>

namespace tilery {

/// The threads that share a block's tiles: a multiple of 32.
template <int N>
  requires(N > 0)
inline constexpr detail::LaunchOption<N, 0, 0> threads{};
/// How many of the GPU's blocks act as one, to hold larger tiles: up to 8, from sm_90.
template <int N>
  requires(N > 0)
inline constexpr detail::LaunchOption<0, N, 0> cluster{};
/// The most tiles of each pipelined argument that wait in shared memory.
template <int N>
  requires(N > 0 && N <= detail::max_stages)
inline constexpr detail::LaunchOption<0, 0, N> stages{};

template <int Threads = 0, int Cluster = 0, int Stages = 0>
struct CudaTarget {
  Stream stream_ = nullptr;
};

template <int... Threads, int... Cluster, int... Stages>
constexpr auto cuda(Stream stream = nullptr,
                    detail::LaunchOption<Threads, Cluster, Stages>... /*options*/) {
  static_assert((0 + ... + (Threads > 0)) <= 1 && (0 + ... + (Cluster > 0)) <= 1 &&
                    (0 + ... + (Stages > 0)) <= 1,
                "ty::cuda: an option is given twice");
  return CudaTarget<(0 + ... + Threads), (0 + ... + Cluster), (0 + ... + Stages)>{stream};
}

}  // namespace tilery
