// Launches, times and checks causal linear attention.
#include "kernels/linear_attention.hpp"

#include "target.hpp"

int main(int argc, char** argv) {
  constexpr int size = 128;
  const bool large = example::large(argc, argv);
  const ty::int64 heads = large ? 128 : 2;
  const ty::int64 length = large ? 2048 : 150;
  const example::Array<ty::bfloat16> q(heads * length * size, example::noise(1));
  const example::Array<ty::bfloat16> k(q.size(), example::noise(2));
  const example::Array<ty::bfloat16> v(q.size(), example::noise(3));
  example::Array<ty::bfloat16> out(q.size());

  const auto tiles = [&](const auto& x, auto shape) {
    return ty::partition(ty::view(x.data(), heads, length, size), shape);
  };
  const double milliseconds = ty::launch(
      example::target(), ty::Timing{1, 3}, ty::grid(size / 64, heads), LinearAttention{},
      ty::pipelined(tiles(q, ty::shape<64, size>)), ty::pipelined(tiles(k, ty::shape<64, size>)),
      ty::pipelined(tiles(v, ty::shape<64, 64>)),
      ty::pipelined_output(tiles(out, ty::shape<64, 64>)));

  const auto expected = [&](ty::int64 i) {
    const ty::int64 row = i / size;
    double total = 0;
    for (ty::int64 j = row - row % length; j <= row; ++j) {
      for (int d = 0; d < size; ++d)
        total += q[row * size + d] * k[j * size + d] * v[j * size + i % size];
    }
    return total;
  };
  // The results are about 17 times the root of the length, and their terms are rounded to 8 bits.
  const double typical = 17 * std::sqrt(static_cast<double>(length));
  example::check(example::label("linear attention bfloat16", heads, length), milliseconds, out,
                 expected, {4e-3, typical / 100});
}
