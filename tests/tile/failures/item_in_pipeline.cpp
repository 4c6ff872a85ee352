// error: a pipelined kernel cannot depend on tile values
#include "mistake.hpp"

TILERY_TEST_KERNEL_OF(ty::pipelined(ty::partition(matrix, ty::shape<8, 8>))) {
  block.print(ty::item(ty::sum(block.load(x, 0, 0))));
}
