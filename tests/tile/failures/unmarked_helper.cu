// Without TILERY_KERNEL on a helper, nvcc alone would warn and then leave the call out.
#include "mistake.hpp"

auto doubled(const auto& tile) { return tile * 2; }

struct CallsAHelper {
  TILERY_KERNEL void operator()(auto block, auto x) const {
    block.store(x, doubled(block.iota(ty::shape<8>)), 0, 0);
  }
};

int main() { ty::launch(ty::cuda(), ty::grid(1), CallsAHelper{}, matrix); }
