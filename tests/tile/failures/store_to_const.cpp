// error: cannot store to a view of const
#include "mistake.hpp"

TILERY_TEST_KERNEL {
  const float* data = x.data();
  block.store(ty::view(data, 8), block.iota(ty::shape<8>), 0);
}
