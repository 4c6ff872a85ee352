// error: cannot have more axes than its view
#include "mistake.hpp"

TILERY_TEST_KERNEL { block.load(x, ty::shape<2, 4, 8>, 0, 0); }
