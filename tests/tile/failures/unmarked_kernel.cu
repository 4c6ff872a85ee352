// Without TILERY_KERNEL, nvcc alone would warn and then launch a kernel that does nothing.
#include "mistake.hpp"

struct Unmarked {
  void operator()(auto block, auto x) const { block.store(x, block.iota(ty::shape<8>), 0, 0); }
};

int main() { ty::launch(ty::cuda(), ty::grid(1), Unmarked{}, matrix); }
