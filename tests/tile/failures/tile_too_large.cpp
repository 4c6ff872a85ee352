// error: on a CPU a tile has at most 1 MiB
#include "mistake.hpp"

TILERY_TEST_KERNEL { block.print(block.load(x, ty::shape<1024, 1024>, 0, 0)); }
