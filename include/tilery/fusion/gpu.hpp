// What a generated GPU kernel includes besides its schedule: no more of the back end than it needs.
#pragma once

#include <tilery/math/approximate.hpp>
#include <tilery/math/functions.hpp>
#include <tilery/math/rounding.hpp>
#include <tilery/tile/cuda/context.hpp>
#include <tilery/tile/cuda/elementwise.hpp>
#include <tilery/tile/cuda/memory.hpp>
#include <tilery/tile/cuda/rearrange.hpp>
#include <tilery/tile/cuda/reduce.hpp>
#include <tilery/tile/cuda/scan.hpp>

#include <tilery/fusion/pointwise.hpp>
#include <tilery/fusion/steps.hpp>

namespace tilery::detail::kernels {

/// A schedule's threads write only the elements that they have read, if any, so the block tracks no
/// accesses. The kernel may have started before the one before it has finished.
template <class Context>
TILERY_KERNEL Block<Context> start() {
  gpu::follow_previous_kernel();
  return Block<Context>({});
}

}  // namespace tilery::detail::kernels
