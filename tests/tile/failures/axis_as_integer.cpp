// error: an axis is static
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  const auto tile = block.load(x, ty::shape<4, 8>, 0, 0);
  block.store(x, ty::sum(tile, 1), 0, 0);
}
