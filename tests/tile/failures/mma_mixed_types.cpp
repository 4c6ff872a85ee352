// error: one element type
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  const auto tile = block.load(x, ty::shape<4, 8>, 0, 0);
  ty::mma(tile, ty::transpose(ty::cast<ty::half>(tile)));
}
