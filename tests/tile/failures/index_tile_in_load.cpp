// error: gather and scatter take index tiles
#include "mistake.hpp"

TILERY_TEST_KERNEL { block.load(x, ty::shape<8>, block.iota(ty::shape<8>), 0); }
