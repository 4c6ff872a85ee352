// Launches, times and checks decoding over a cache whose pages lie in reverse order.
#include "kernels/paged_attention.hpp"

#include "target.hpp"

int main(int argc, char** argv) {
  constexpr int size = 128;
  constexpr int slots = 16;
  constexpr int group = 4;
  const bool large = example::large(argc, argv);
  const ty::int64 sequences = large ? 64 : 3;
  const ty::int64 heads = large ? 8 : 2;
  const ty::int64 pages = large ? 256 : 9;
  const example::Array<int> table(sequences * pages,
                                  [&](ty::int64 i) { return sequences * pages - 1 - i; });
  const example::Array<int> lengths(sequences, [&](ty::int64 i) { return pages * slots - 29 * i; });
  const example::Array<ty::bfloat16> q(sequences * heads * group * size, example::noise(1));
  const example::Array<ty::bfloat16> k(table.size() * heads * slots * size, example::noise(2));
  const example::Array<ty::bfloat16> v(k.size(), example::noise(3));
  example::Array<float> out(q.size());
  const float scale = 1 / std::sqrt(float{size});

  const auto cache = [&](const auto& x) {
    const auto view = example::vectorised(ty::view(x.data(), table.size(), heads, slots, size));
    return ty::pipelined_gather(ty::partition(view, ty::shape<64, size>));
  };
  const auto rows = [&](const auto& x) {
    return ty::view(x.data(), sequences, heads, group, size);
  };
  const double milliseconds = ty::launch(
      example::target(), ty::Timing{1, 3}, ty::grid(heads, sequences), PagedAttention{}, cache(k),
      cache(v), ty::pipelined(ty::partition(rows(q), ty::shape<64, size>), ty::stages<1>),
      ty::view(table.data(), sequences, pages), ty::view(lengths.data(), sequences), rows(out),
      scale);

  const auto expected = [&](ty::int64 i) {
    const ty::int64 sequence = i / size / group / heads;
    double total = 0;
    double weight = 0;
    for (int j = 0; j < lengths[sequence]; ++j) {
      const auto page = static_cast<ty::int64>(table[sequence * pages + j / slots]);
      const ty::int64 row = ((page * heads + i / size / group % heads) * slots + j % slots) * size;
      double score = 0;
      for (int d = 0; d < size; ++d) score += q[i / size * size + d] * k[row + d];
      weight += std::exp(score * scale);
      total += std::exp(score * scale) * v[row + i % size];
    }
    return total / weight;
  };
  example::check(example::label("paged attention bfloat16", sequences, pages * slots), milliseconds,
                 out, expected, {4e-3, 8e-3});
}
