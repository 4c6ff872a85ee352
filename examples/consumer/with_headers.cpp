// The tile language needs only tilery's headers.
#include <tilery/tile.hpp>

namespace ty = tilery;

struct Double {
  TILERY_KERNEL void operator()(auto block, auto x) const {
    block.store(x, block.load(x, ty::shape<8>, block.id(0)) * 2, block.id(0));
  }
};

int main() {
  float x[] = {1, 2, 3};
  ty::launch(ty::cpu, ty::grid(1), Double{}, ty::view(x, 3));
  return x[2] == 6 ? 0 : 1;
}
