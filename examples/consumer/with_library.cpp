// The operators are in the compiled library.
#include <tilery/tilery.hpp>

namespace ty = tilery;

int main() {
  const float x[] = {1, 2, 3};
  return *ty::sum(ty::Tensor::from_pointer(x, {3})).data<float>() == 6 ? 0 : 1;
}
