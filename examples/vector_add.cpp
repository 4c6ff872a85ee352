// Launches, times and checks the vector addition.
#include "kernels/vector_add.hpp"

#include "target.hpp"

int main(int argc, char** argv) {
  const ty::int64 n = example::large(argc, argv) ? 8192 * 8192 : 100003;
  const example::Array<float> x(n, example::noise(1));
  const example::Array<float> y(n, example::noise(2));
  example::Array<float> z(n);

  const double milliseconds =
      ty::launch(example::target(), ty::Timing{}, ty::grid((n + 1023) / 1024), VectorAdd<1024>{},
                 ty::view(x.data(), n), ty::view(y.data(), n), ty::view(z.data(), n));

  example::check("add float32 " + std::to_string(n), milliseconds, z,
                 [&](ty::int64 i) { return static_cast<float>(x[i] + y[i]); });
}
