// error: do not broadcast
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  const auto tile = block.load(x, ty::shape<4, 8>, 0, 0);
  block.store(x, tile + ty::transpose(tile), 0, 0);
}
