// error: wrap a pointer with ty::view
#include "mistake.hpp"

TILERY_TEST_KERNEL { block.load(x.data(), ty::shape<8>, 0); }
