// error: cannot change a tile's shape
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  auto tile = block.load(x, ty::shape<4, 8>, 0, 0);
  tile = ty::sum(tile, ty::axis<1>);
}
