// Launches, times and checks a selective scan.
#include "kernels/selective_scan.hpp"

#include "target.hpp"

int main(int argc, char** argv) {
  constexpr int states = 16;
  const bool large = example::large(argc, argv);
  const ty::int64 channels = large ? 8192 : 3;
  const ty::int64 length = large ? 2048 : 150;
  const example::Array<ty::bfloat16> u(channels * length, example::noise(1));
  const example::Array<ty::bfloat16> dt(
      u.size(), [](ty::int64 i) { return (example::noise(2)(i) + 2) / 40; });
  const example::Array<float> a(channels * states,
                                [](ty::int64 i) { return example::noise(3)(i) - 2; });
  const example::Array<ty::bfloat16> b(states * length, example::noise(4));
  const example::Array<ty::bfloat16> c(b.size(), example::noise(5));
  example::Array<float> y(u.size());

  const auto rows = [&](const auto& x) { return ty::view(x.data(), x.size() / length, length); };
  const double milliseconds =
      ty::launch(example::target(ty::threads<32>), ty::Timing{1, 3}, ty::grid(channels),
                 SelectiveScan<states, 64>{}, rows(u), rows(dt),
                 ty::view(a.data(), channels, states), rows(b), rows(c), rows(y));

  const auto expected = [&](ty::int64 i) {
    double total = 0;
    for (int n = 0; n < states; ++n) {
      double h = 0;
      for (ty::int64 t = i - i % length; t <= i; ++t) {
        h = std::exp(dt[t] * a[i / length * states + n]) * h +
            dt[t] * u[t] * b[n * length + t % length];
      }
      total += h * c[n * length + i % length];
    }
    return total;
  };
  example::check(example::label("selective scan bfloat16", channels, length), milliseconds, y,
                 expected, {1e-4, 1e-3});
}
