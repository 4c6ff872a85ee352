// Launches, times and checks the nine row statistics, on rows narrower and wider than a tile.
#include "kernels/reduce_rows.hpp"

#include "target.hpp"

#include <functional>
#include <numeric>

namespace {

using Row = std::vector<double>;

template <class Statistic, class Result = float>
void run(const char* name, const std::function<double(const Row&)>& statistic) {
  constexpr ty::int64 rows = 7;
  for (const ty::int64 cols : {1, 17, 5003}) {
    // Near 1, so that a long product stays finite, and so that a careless variance would fail.
    const example::Array<float> x(rows * cols,
                                  [](ty::int64 i) { return 1 + example::noise(1)(i) / 64; });
    example::Array<Result> y(rows);

    const double milliseconds = ty::launch(
        example::target(), ty::Timing{}, ty::grid((rows + 3) / 4), ReduceRows<Statistic>{},
        ty::view(x.data(), rows, cols), ty::view(y.data(), rows, 1));

    const auto expected = [&](ty::int64 r) {
      Row row(cols);
      for (ty::int64 c = 0; c < cols; ++c) row[c] = x[r * cols + c];
      return statistic(row);
    };
    example::check(example::label(name, rows, cols), milliseconds, y, expected, {2e-5});
  }
}

double sum(const Row& row) { return std::reduce(row.begin(), row.end()); }
double mean(const Row& row) { return sum(row) / static_cast<double>(row.size()); }

double variance(Row row) {
  const double centre = mean(row);
  for (double& x : row) x = (x - centre) * (x - centre);
  return mean(row);
}

}  // namespace

int main() {
  run<Sum>("sum", sum);
  run<Mean>("mean", mean);
  run<Product>("product", [](const Row& row) {
    return std::reduce(row.begin(), row.end(), 1.0, std::multiplies{});
  });
  run<Max>("max", [](const Row& row) { return std::ranges::max(row); });
  run<Min>("min", [](const Row& row) { return std::ranges::min(row); });
  run<Variance>("variance", variance);
  run<StandardDeviation>("deviation", [](const Row& row) { return std::sqrt(variance(row)); });
  run<Argmax, ty::int64>(
      "argmax", [](const Row& row) { return std::ranges::max_element(row) - row.begin(); });
  run<Argmin, ty::int64>(
      "argmin", [](const Row& row) { return std::ranges::min_element(row) - row.begin(); });
}
