// What a generated kernel with a pipeline includes besides its schedule, and how it starts.
#pragma once

#include <tilery/core/fast_divide.hpp>
#include <tilery/fusion/gpu.hpp>
#include <tilery/tile/cuda/mma.hpp>
#include <tilery/tile/cuda/pipeline.hpp>

namespace tilery::detail::kernels {

/// Runs body(block, partitions...). As with `start`, the block tracks no accesses, and may have
/// begun before the stream's previous kernel has finished.
template <int Threads, class Body, class... Loads>
TILERY_KERNEL void run_pipelined(const Body& body, const Loads&... loads) {
  const auto kernel = [&](auto block, const auto&... tiles) {
    gpu::follow_previous_kernel();
    body(block, tiles...);
  };
  run_pipeline<GpuThreadGroup<Threads, 1, 8, Threads, true>>(Indices<sizeof...(Loads)>{}, nullptr,
                                                             kernel, loads...);
}

template <int Rows, int Columns, class V, class Copier>
TILERY_KERNEL PipelinedSource<V, Shape<Rows, Columns>, Copier> pipelined_load(
    const V& view, const Copier& copier) {
  return {{view}, copier};
}

template <int Rows, int Columns, class V>
TILERY_KERNEL TmaStore<V, Shape<Rows, Columns>, true> tma_store(const V& view,
                                                                const TensorMap* map) {
  return {{view}, map};
}

/// Removes the lowest digit from `number`, and returns it. Both are below 2^31: the tensor cores
/// wait while a block works out its next tile, and 64 bits would take four times as long.
TILERY_KERNEL uint32 take_digit(uint32& number, const FastDivisor& radix) {
  const uint32 whole = number;
  number = radix.divide_small(whole);
  return whole - number * static_cast<uint32>(radix.value());
}

}  // namespace tilery::detail::kernels
