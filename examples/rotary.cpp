// Launches, times and checks the rotary embedding.
#include "kernels/rotary.hpp"

#include "target.hpp"

int main() {
  constexpr ty::int64 tokens = 50;
  constexpr ty::int64 heads = 20;
  constexpr int half = 64;
  constexpr float base = 10000;
  const example::Array<ty::half> before(tokens * heads * 2 * half, example::noise(1));
  const example::Array<int> positions(tokens, [](ty::int64 i) { return 3 * i % 41; });
  example::Array<ty::half> x(before.size(), example::noise(1));

  // The kernel works in place, so there must be just one launch.
  const double milliseconds = ty::launch(example::target(), ty::Timing{.warmup = 0, .repeats = 1},
                                         ty::grid(tokens, (heads + 15) / 16), Rotary<16, half>{},
                                         ty::view(x.data(), tokens, heads, 2 * half),
                                         ty::view(positions.data(), tokens), base);

  const auto expected = [&](ty::int64 i) {
    const double frequency = std::pow(base, -static_cast<double>(i % half) / half);
    const double angle = positions[i / (heads * 2 * half)] * frequency;
    const double partner = i / half % 2 == 0 ? -before[i + half] : before[i - half];
    return before[i] * std::cos(angle) + partner * std::sin(angle);
  };
  example::check("rotary", milliseconds, x, expected, {5e-4, 1e-4});
}
