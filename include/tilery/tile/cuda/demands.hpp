// What a kernel's pipelined arguments need of shared memory, and the limits on that. A CPU applies
// them too, so that what passes there also starts on a GPU.
#pragma once

#include <tilery/tile/cuda/panels.hpp>
#include <tilery/tile/partition.hpp>

namespace tilery::detail {

/// An input is pipelined if its type has `stages_`, in whichever form a back end hands it on.
template <class Arg>
TILERY_KERNEL constexpr Demand demand_of() {
  if constexpr (requires { Arg::stages_; }) {
    using Tiles = typename Arg::Tiles_;
    constexpr int row_bytes = Tiles::shape().extent(1) * sizeof(typename Tiles::value_type);
    return {Panels{Tiles::shape().extent(0), row_bytes}.slot_bytes(), Arg::stages_};
  }
  return {};
}

template <class Arg>
inline constexpr int slot_bytes = demand_of<Arg>().slot_bytes;

template <class... Args>
TILERY_KERNEL constexpr Demands demands_of() {
  constexpr Demands all = (Demands{} + ... + demand_of<Args>());
  static_assert(all.inputs <= max_pipelined_inputs,
                "a kernel can have at most 15 pipelined inputs");
  static_assert(all.most_own_stages <= max_stages_for(greatest(all.inputs, 1)),
                "with more than 7 pipelined inputs, none can have more than 63 / inputs stages");
  return all;
}

}  // namespace tilery::detail
