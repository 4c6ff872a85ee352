// What a generated kernel with a pipeline includes besides its schedule, and how it starts.
#pragma once

#include <tilery/fusion/gpu.hpp>
#include <tilery/fusion/weights.hpp>
#include <tilery/kernels/tile_order.hpp>
#include <tilery/tile/cuda/entry.hpp>

namespace tilery::detail::kernels {

/// The public kernels, by a name that generated text cannot confuse with this namespace.
namespace lib = tilery::kernels;
using lib::take_digit;

/// Into how many teams a body divides its block's consumers.
template <class Body>
inline constexpr int teams_of = 1;

/// Runs body(block, partitions...). The kernel may have begun before the stream's previous one has
/// finished. If it is `Fenced` it runs as a user's would. Otherwise, as with `start`, the block
/// tracks no accesses, no product is kept from an FMA, and no pipelined tile may be copied.
template <int Threads, bool Fenced, class Body, class... Loads>
TILERY_KERNEL void run_pipelined(const Body& body, const Loads&... loads) {
  const auto kernel = [&](auto block, const auto&... tiles) {
    gpu::follow_previous_kernel();
    body(block, tiles...);
  };
  Accesses accesses;
  constexpr int own = Threads / teams_of<Body>;
  run_pipeline<GpuThreadGroup<own, 1, 8, own, true, Fenced, teams_of<Body>>>(
      Indices<sizeof...(Loads)>{}, Fenced ? &accesses : nullptr, kernel, loads...);
}

/// TMA takes several times as long to write zeros for a row as to copy one. So where a view has
/// fewer rows than a tile, the map's box has only those `rows`, and the rest of a stage is
/// arbitrary.
struct ByShortTma : ByTma<true, false> {
  int rows;
};

template <int Rows, int Columns, class V, class Copier>
TILERY_KERNEL PipelinedSource<V, Shape<Rows, Columns>, Copier> pipelined_load(
    const V& view, const Copier& copier) {
  return {{view}, copier};
}

template <int Stages, class V, class S, class Copier>
TILERY_KERNEL PipelinedSource<V, S, Copier, Stages> with_stages(
    const PipelinedSource<V, S, Copier>& load) {
  return {load.tiles, load.copier};
}

template <int Rows, int Columns, class V>
TILERY_KERNEL TmaStore<V, Shape<Rows, Columns>, true> tma_store(const V& view,
                                                                const TensorMap* map) {
  return {{view}, map};
}

}  // namespace tilery::detail::kernels
