// Launches, times and checks causal attention.
#include "kernels/attention.hpp"

#include "target.hpp"

int main(int argc, char** argv) {
  constexpr int size = 128;
  const bool large = example::large(argc, argv);
  const ty::int64 heads = large ? 128 : 2;
  const ty::int64 queries = large ? 4096 : 300;
  const ty::int64 keys = large ? 4096 : 290;
  const example::Array<ty::bfloat16> q(heads * queries * size, example::noise(1));
  const example::Array<ty::bfloat16> k(heads * keys * size, example::noise(2));
  const example::Array<ty::bfloat16> v(heads * keys * size, example::noise(3));
  example::Array<ty::bfloat16> out(q.size());
  const float scale = 1 / std::sqrt(float{size});

  const auto tiles = [&](const auto& x, ty::int64 length) {
    return ty::partition(ty::view(x.data(), heads, length, size), ty::shape<128, size>);
  };
  const double milliseconds = ty::launch(
      example::target(), ty::Timing{1, 3}, ty::grid((queries + 127) / 128, heads), Attention{},
      ty::pipelined(tiles(q, queries), ty::stages<1>), ty::pipelined(tiles(k, keys)),
      ty::pipelined(tiles(v, keys)), ty::pipelined_output(tiles(out, queries)), scale);

  std::vector<double> shares;
  ty::int64 known = -1;
  const auto expected = [&](ty::int64 i) {
    const ty::int64 row = i / size;
    const ty::int64 first = row / queries * keys;
    if (row != known) shares.clear();
    for (ty::int64 j = 0; row != known && j <= row % queries + keys - queries; ++j) {
      double score = 0;
      for (int d = 0; d < size; ++d) score += q[row * size + d] * k[(first + j) * size + d];
      shares.push_back(std::exp(score * scale));
    }
    known = row;
    double total = 0;
    double weight = 0;
    for (ty::int64 j = 0; j < std::ssize(shares); ++j) {
      total += shares[j] * v[(first + j) * size + i % size];
      weight += shares[j];
    }
    return shares.empty() ? 0 : total / weight;
  };
  // The shares are rounded to 8 bits, and the values are under 2.
  example::check(example::label("attention bfloat16", queries, keys), milliseconds, out, expected,
                 {4e-3, 8e-3});
}
