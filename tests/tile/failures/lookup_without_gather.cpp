// error: pass the partition as ty::pipelined_gather
#include "mistake.hpp"

TILERY_TEST_KERNEL_OF(ty::pipelined(ty::partition(matrix, ty::shape<8, 8>))) {
  ty::indexed(x, ty::view(static_cast<int*>(nullptr), block.id(0)));
}
