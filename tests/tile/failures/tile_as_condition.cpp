// error: a tile is not a condition
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  const auto tile = block.load(x, ty::shape<4, 8>, 0, 0);
  if (tile > 0) block.store(x, tile, 0, 0);
}
