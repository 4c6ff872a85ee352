// error: make it whole with ty::fill
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  auto total = block.full(ty::shape<4, 8>, 0.0F);
  total += block.load(x, ty::shape<4, 8>, 0, 0);
}
