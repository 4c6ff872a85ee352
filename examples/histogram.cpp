// Launches, times and checks the histogram.
#include "kernels/histogram.hpp"

#include "target.hpp"

int main() {
  constexpr ty::int64 n = 100003;
  constexpr int bins = 64;
  const example::Array<float> x(n, example::noise(1));
  example::Array<int> counts(bins);

  // Every launch adds to the counts, so there must be just one.
  const double milliseconds = ty::launch(
      example::target(), ty::Timing{.warmup = 0, .repeats = 1}, ty::grid((n + 1023) / 1024),
      Histogram<1024>{}, ty::view(x.data(), n), ty::view(counts.data(), bins), -1.0F, 1.0F);

  std::vector<int> expected(bins);
  for (ty::int64 i = 0; i < n; ++i) {
    ++expected[std::clamp(static_cast<int>((x[i] + 1) / 2 * bins), 0, bins - 1)];
  }
  example::check("histogram", milliseconds, counts, [&](ty::int64 bin) { return expected[bin]; });
}
