// Launches, times and checks the transpose.
#include "kernels/transpose.hpp"

#include "target.hpp"

namespace {

template <class T>
void run(const char* name, ty::int64 rows, ty::int64 cols) {
  const example::Array<T> x(rows * cols, example::noise(1));
  example::Array<T> y(rows * cols);

  const double milliseconds =
      ty::launch(example::target(), ty::Timing{}, ty::grid((cols + 63) / 64, (rows + 63) / 64),
                 Transpose<64, 64>{}, example::vectorised(ty::view(x.data(), rows, cols)),
                 example::vectorised(ty::view(y.data(), cols, rows)));

  example::check(example::label(name, rows, cols), milliseconds, y,
                 [&](ty::int64 i) { return x[i % rows * cols + i / rows]; });
}

}  // namespace

int main(int argc, char** argv) {
  const bool large = example::large(argc, argv);
  run<ty::bfloat16>("transpose bfloat16", large ? 8192 : 200, large ? 8192 : 136);
  run<float>("transpose float32", large ? 8192 : 68, large ? 8192 : 300);
}
