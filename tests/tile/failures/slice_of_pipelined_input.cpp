// error: a pipelined input cannot be sliced
#include "mistake.hpp"

TILERY_TEST_KERNEL_OF(ty::pipelined(ty::partition(matrix, ty::shape<8, 8>))) {
  ty::slice(x, ty::axis<0>, 0, block.id(0));
}
