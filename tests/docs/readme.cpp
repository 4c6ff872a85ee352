// The README's launches.
#include <algorithm>
#include <vector>

#include "../../examples/kernels/softmax.hpp"

int main() {
  constexpr int rows = 3, cols = 1024;
#if defined(__CUDACC__)
  float* x = nullptr;
  cudaStream_t stream = nullptr;
  if (cudaMallocHost(&x, 2 * rows * cols * sizeof(float)) != cudaSuccess) return 1;
#else
  std::vector<float> memory(2 * rows * cols);
  float* x = memory.data();
#endif
  float* y = std::fill_n(x, rows * cols, 5.0F);

  auto in = ty::view(x, rows, cols), out = ty::view(y, rows, cols);
  ty::launch(ty::cpu, ty::grid(rows), Softmax<4096>{}, in, out);
#if defined(__CUDACC__)
  ty::launch(ty::cuda(stream), ty::grid(rows), Softmax<4096>{}, in, out);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
#endif
  return std::count(y, y + rows * cols, 1.0F / cols) == rows * cols ? 0 : 1;
}
