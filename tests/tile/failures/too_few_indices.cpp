// error: give one index for each axis
#include "mistake.hpp"

TILERY_TEST_KERNEL { block.load(x, ty::shape<4, 8>, block.id(0)); }
