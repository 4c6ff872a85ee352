// Launches, times and checks the stencil, on a view whose border exists in no memory.
#include "kernels/stencil.hpp"

#include "target.hpp"

#include <tilery/transform.hpp>

int main() {
  constexpr ty::int64 rows = 101;
  constexpr ty::int64 cols = 300;
  const example::Array<float> x(rows * cols, example::noise(1));
  example::Array<float> y(rows * cols);

  using namespace ty::transform;
  const auto padded = chain(beside(pad(rows, 1, 1), pad(cols, 1, 1)),
                            embed(ty::make_tuple(rows, cols), ty::make_tuple(cols, ty::Int<1>{})));
  const double milliseconds =
      ty::launch(example::target(), ty::Timing{}, ty::grid((cols + 127) / 128, (rows + 7) / 8),
                 Laplacian<8, 128>{}, ty::view(x.data(), padded), ty::view(y.data(), rows, cols));

  const auto at = [&](ty::int64 r, ty::int64 c) {
    return r < 0 || r >= rows || c < 0 || c >= cols ? 0 : x[r * cols + c];
  };
  const auto expected = [&](ty::int64 i) {
    const ty::int64 r = i / cols;
    const ty::int64 c = i % cols;
    return at(r - 1, c) + at(r + 1, c) + at(r, c - 1) + at(r, c + 1) - 4 * at(r, c);
  };
  example::check(example::label("stencil", rows, cols), milliseconds, y, expected, {0, 4e-6});
}
