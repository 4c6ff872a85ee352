// error: must name an axis of the tile
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  const auto tile = block.load(x, ty::shape<4, 8>, 0, 0);
  block.store(x, ty::sum(tile, ty::axis<2>), 0, 0);
}
