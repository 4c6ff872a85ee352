// What a generated kernel with a pipeline includes besides its schedule, and how it starts.
#pragma once

#include <tilery/fusion/gpu.hpp>
#include <tilery/kernels/tile_order.hpp>
#include <tilery/tile/cuda/entry.hpp>

namespace tilery::detail::kernels {

/// The public kernels, by a name that generated text cannot confuse with this namespace.
namespace lib = tilery::kernels;
using lib::take_digit;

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

}  // namespace tilery::detail::kernels
