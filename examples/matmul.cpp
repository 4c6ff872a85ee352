// Launches, times and checks the matrix product.
#include "kernels/matmul.hpp"

#include "target.hpp"

int main(int argc, char** argv) {
  const bool large = example::large(argc, argv);
  const ty::int64 m = large ? 4096 : 2200;
  const ty::int64 n = large ? 4096 : 264;
  const ty::int64 k = large ? 4096 : 72;
  const example::Array<ty::bfloat16> a(m * k, example::noise(1));
  const example::Array<ty::bfloat16> b(n * k, example::noise(2));
  example::Array<ty::bfloat16> c(m * n);

  const double milliseconds = ty::launch(
      example::target(), ty::Timing{}, ty::grid(example::processors()), Matmul{},
      ty::pipelined(ty::partition(ty::view(a.data(), m, k), ty::shape<128, 64>)),
      ty::pipelined(ty::partition(ty::view(b.data(), n, k), ty::shape<256, 64>)),
      ty::pipelined_output(ty::partition(ty::view(c.data(), m, n), ty::shape<128, 256>)));

  const auto expected = [&](ty::int64 i) {
    double total = 0;
    for (ty::int64 j = 0; j < k; ++j) total += a[i / n * k + j] * b[i % n * k + j];
    return total;
  };
  example::check(example::label("matmul bfloat16", m, n) + "x" + std::to_string(k), milliseconds, c,
                 expected, {4e-3, 1e-6 * static_cast<double>(k)});
}
