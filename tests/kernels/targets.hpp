// Where the tests of the public kernels run: a GPU under nvcc, or else the checked CPU and the
// emulator. Include it first, since a kernel sees only the overloads that are declared before it.
#pragma once

#include "support/arrays.hpp"

namespace support {

#if defined(__CUDACC__)
using Targets = Backends;
#else
struct CheckedCpu {
  template <int Threads = 0, int Cluster = 0, int Stages = 0, class... Args>
  static void run(ty::Grid grid, const Args&... args) {
    ty::launch(ty::cpu.checked(), grid, args...);
  }
};
using Targets = testing::Types<CheckedCpu, Emulated>;
#endif

}  // namespace support
