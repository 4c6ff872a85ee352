// Launches, times and checks the softmax.
#include "kernels/softmax.hpp"

#include "target.hpp"

namespace {

// 16 to 32 elements a thread is fastest on a GPU.
template <class T, int Cols, int Threads>
void run(const char* name, ty::int64 rows, ty::int64 cols, double tolerance) {
  const example::Array<T> x(rows * cols, example::noise(1));
  example::Array<T> y(rows * cols);
  const auto view = [&](T* data) { return example::vectorised(ty::view(data, rows, cols)); };

  const double milliseconds =
      ty::launch(example::target(ty::threads<Threads>), ty::Timing{}, ty::grid(rows),
                 Softmax<Cols>{}, view(x.data()), view(y.data()));

  const auto expected = [&](ty::int64 i) {
    double total = 0;
    for (ty::int64 c = 0; c < cols; ++c) total += std::exp(x[i / cols * cols + c]);
    return std::exp(x[i]) / total;
  };
  example::check(example::label(name, rows, cols), milliseconds, y, expected, {tolerance});
}

}  // namespace

int main(int argc, char** argv) {
  const bool large = example::large(argc, argv);
  run<ty::bfloat16, 1024, 32>("softmax bfloat16", large ? 65536 : 5, large ? 1024 : 1000, 4e-3);
  run<ty::bfloat16, 4096, 128>("softmax bfloat16", large ? 16384 : 2, large ? 4096 : 1200, 4e-3);
  run<float, 4096, 256>("softmax float32", large ? 16384 : 3, large ? 4096 : 36, 2e-6);
}
