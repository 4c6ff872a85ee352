// error: use ty::maximum
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  const auto tile = block.load(x, ty::shape<4, 8>, 0, 0);
  block.store(x, ty::max(tile, -tile), 0, 0);
}
