// error: cannot change a tile's element type
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  auto tile = ty::cast<ty::half>(block.load(x, ty::shape<4, 8>, 0, 0));
  tile = tile * 2;
}
