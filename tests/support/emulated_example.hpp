// Put before an example with -include, this makes its launches run once on the emulated sm_90a.
#pragma once

#include "support/emulator_hopper.hpp"

#include "support/emulator.hpp"

// The example's own target is renamed out of the way.
#define target cpu_target
#include "../../examples/target.hpp"
#undef target

namespace example {

template <class Gpu>
struct Emulated {
  Gpu gpu;
};

constexpr auto target(auto... options) {
  return Emulated<decltype(ty::cuda(nullptr, options...))>{};
}

}  // namespace example

namespace tilery {

template <class Gpu, class... Args>
double launch(example::Emulated<Gpu> emulated, Timing /*timing*/, Grid blocks,
              const Args&... args) {
  emulator::launch(emulated.gpu, blocks, args...);
  return 0;
}

}  // namespace tilery
