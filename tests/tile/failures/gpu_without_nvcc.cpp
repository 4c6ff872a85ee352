// error: needs nvcc
#include "mistake.hpp"

int main() {
  ty::launch(ty::cuda(), ty::grid(1), [](auto /*block*/, auto /*x*/) {}, matrix);
}
