// error: one more parameter for each argument
#include "mistake.hpp"

int main() {
  ty::launch(ty::cpu, ty::grid(1), [](auto /*block*/, auto /*x*/, auto /*y*/) {}, matrix);
}
