// Launches, times and checks the gradients of causal attention's keys and values.
#include "kernels/attention_backward.hpp"

#include "target.hpp"

int main(int argc, char** argv) {
  constexpr int size = 128;
  const bool large = example::large(argc, argv);
  const ty::int64 heads = large ? 32 : 2;
  const ty::int64 length = large ? 4096 : 150;
  // Every head has the same numbers, so that the host works out only one.
  const auto repeated = [&](int seed) {
    return example::Array<ty::bfloat16>(heads * length * size, [&](ty::int64 i) {
      return example::noise(seed)(i % (length * size));
    });
  };
  const auto q = repeated(1);
  const auto k = repeated(2);
  const auto v = repeated(3);
  const auto dout = repeated(4);
  const float scale = 1 / std::sqrt(float{size});

  const auto dot = [&](const auto& x, ty::int64 i, const auto& y, ty::int64 j) {
    double total = 0;
    for (int d = 0; d < size; ++d) total += x[i * size + d] * y[j * size + d];
    return total;
  };
  std::vector<double> sums(length);
  std::vector<double> slopes(length);
  for (ty::int64 i = 0; i < length; ++i) {
    for (ty::int64 j = 0; j <= i; ++j) {
      const double weight = std::exp(dot(q, i, k, j) * scale);
      sums[i] += weight;
      slopes[i] += weight * dot(dout, i, v, j);
    }
  }
  const example::Array<float> lse(heads * length,
                                  [&](ty::int64 i) { return std::log(sums[i % length]); });
  const example::Array<float> delta(
      heads * length, [&](ty::int64 i) { return slopes[i % length] / sums[i % length]; });
  example::Array<ty::bfloat16> dk(k.size());
  example::Array<ty::bfloat16> dv(v.size());

  const auto view = [&](const auto& x) {
    return example::vectorised(ty::view(x.data(), heads, length, size));
  };
  const auto held = [&](const auto& x) {
    return ty::pipelined(ty::partition(view(x), ty::shape<128, size>), ty::stages<1>);
  };
  const auto streamed = [&](const auto& x) {
    return ty::pipelined(ty::partition(view(x), ty::shape<64, size>));
  };
  const double milliseconds =
      ty::launch(example::target(), ty::Timing{1, 3}, ty::grid(ty::ceil_divide(length, 128), heads),
                 AttentionBackward{}, held(k), held(v), streamed(q), streamed(dout),
                 ty::view(lse.data(), heads, length), ty::view(delta.data(), heads, length),
                 view(dk), view(dv), scale);

  const auto gradient = [&](bool of_keys) {
    return [&, of_keys](ty::int64 at) {
      const ty::int64 j = at / size % length;
      double total = 0;
      for (ty::int64 i = j; i < length; ++i) {
        const double p = std::exp(dot(q, i, k, j) * scale) / sums[i];
        const ty::int64 own = i * size + at % size;
        total += of_keys ? p * (dot(dout, i, v, j) - delta[i]) * scale * q[own] : p * dout[own];
      }
      return total;
    };
  };
  // The probabilities and their gradients are rounded to 8 bits before they are summed.
  example::check(example::label("attention dk bfloat16", heads, length), milliseconds, dk,
                 gradient(true), {4e-3, 3e-2});
  example::check(example::label("attention dv bfloat16", heads, length), milliseconds, dv,
                 gradient(false), {4e-3, 3e-2});
}
