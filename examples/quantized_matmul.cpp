// Launches, times and checks a matrix product with 4-bit weights.
#include "kernels/quantized_matmul.hpp"

#include "target.hpp"

int main(int argc, char** argv) {
  constexpr int group = 128;
  const bool large = example::large(argc, argv);
  const ty::int64 tokens = large ? 16 : 19;
  const ty::int64 outputs = large ? 14336 : 150;
  const ty::int64 k = large ? 4096 : 384;
  const auto byte = [](ty::int64 i) { return (example::noise(1)(i) + 2) * 64; };
  const example::Array<ty::uint8> w(outputs * k / 2, byte);
  const example::Array<ty::bfloat16> x(tokens * k, example::noise(2));
  const example::Array<ty::bfloat16> scales(outputs * k / group, example::noise(3));
  example::Array<float> y(tokens * outputs);

  const double milliseconds = ty::launch(
      example::target(ty::stages<8>), ty::Timing{1, 3}, ty::grid(2 * example::processors()),
      QuantizedMatmul{},
      ty::pipelined(ty::partition(ty::view(w.data(), outputs, k / 2), ty::shape<64, group / 2>)),
      ty::pipelined(ty::partition(ty::view(x.data(), tokens, k), ty::shape<16, group>)),
      ty::view(scales.data(), outputs, k / group), ty::view(y.data(), tokens, outputs));

  const auto expected = [&](ty::int64 i) {
    double total = 0;
    for (ty::int64 p = 0; p < k; ++p) {
      const ty::int64 at = i % outputs * k + p;
      const int weight = (static_cast<int>(w[at / 2]) >> at % 2 * 4 & 15) - 8;
      total += x[i / outputs * k + p] * weight * scales[at / group];
    }
    return total;
  };
  example::check(example::label("matmul int4", tokens, outputs), milliseconds, y, expected,
                 {1e-4, 1e-2});
}
