// Launches, times and checks the layer norm.
#include "kernels/layer_norm.hpp"

#include "target.hpp"

namespace {

constexpr float eps = 1e-5F;

// 16 to 32 elements a thread is fastest on a GPU.
template <class T, int Cols, int Threads>
void run(const char* name, ty::int64 rows, ty::int64 cols, double tolerance) {
  const example::Array<T> x(rows * cols, example::noise(1));
  const example::Array<T> weight(cols, example::noise(2));
  const example::Array<T> bias(cols, example::noise(3));
  example::Array<T> y(rows * cols);
  const auto matrix = [&](T* data) { return example::vectorised(ty::view(data, rows, cols)); };
  const auto vector = [&](T* data) { return example::vectorised(ty::view(data, cols)); };

  const double milliseconds = ty::launch(
      example::target(ty::threads<Threads>), ty::Timing{}, ty::grid(rows), LayerNorm<Cols>{},
      matrix(x.data()), vector(weight.data()), vector(bias.data()), matrix(y.data()), eps);

  const auto expected = [&](ty::int64 i) {
    const ty::int64 first = i / cols * cols;
    const auto n = static_cast<double>(cols);
    double mean = 0;
    double variance = 0;
    for (ty::int64 c = 0; c < cols; ++c) mean += x[first + c] / n;
    for (ty::int64 c = 0; c < cols; ++c) variance += std::pow(x[first + c] - mean, 2) / n;
    return (x[i] - mean) / std::sqrt(variance + eps) * weight[i % cols] + bias[i % cols];
  };
  example::check(example::label(name, rows, cols), milliseconds, y, expected, {tolerance, 1e-5});
}

}  // namespace

int main(int argc, char** argv) {
  const bool large = example::large(argc, argv);
  run<ty::bfloat16, 768, 32>("layer_norm bfloat16", large ? 65536 : 5, large ? 768 : 760, 4e-3);
  run<ty::bfloat16, 4096, 128>("layer_norm bfloat16", large ? 16384 : 2, large ? 4096 : 1200, 4e-3);
  run<ty::bfloat16, 5120, 160>("layer_norm bfloat16", large ? 16384 : 1, large ? 5120 : 4104, 4e-3);
  run<float, 4096, 256>("layer_norm float32", large ? 16384 : 3, large ? 4096 : 36, 1e-6);
}
