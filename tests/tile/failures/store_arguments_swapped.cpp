// error: then the tile, then the indices
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  const auto tile = block.load(x, ty::shape<4, 8>, 0, 0);
  block.store(x, 0, 0, tile);
}
