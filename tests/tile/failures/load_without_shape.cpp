// error: then a ty::shape
#include "mistake.hpp"

TILERY_TEST_KERNEL { block.load(x, 0, 0); }
