// The library's attention and its gradients as a user would launch them, on the checked CPU and on
// a GPU.
#include "kernels/targets.hpp"

#include <tilery/kernels/attention.hpp>
#include <tilery/kernels/attention_backward.hpp>

namespace {

using namespace support;
using namespace ty::kernels;
using ty::half;

template <class Backend>
struct Attending : testing::Test {};
TYPED_TEST_SUITE(Attending, Targets);

// Two heads share their keys. Each query sees a causal window, which hides some tiles whole.
constexpr int heads = 2;
constexpr int queries = 140;
constexpr int keys = 203;
constexpr int size = 64;
constexpr int window = 70;
constexpr float scale = 0.05F;
constexpr At of_queries = {1, heads, queries, size};
constexpr At of_keys = {1, 1, keys, size};

const Values q = noise(-1, 1);
const Values k = noise(-2, 2, 1);
const Values v = noise(-2, 2, 2);
const Values cotangent = noise(-1, 1, 3);

/// The same, written out in float64.
struct Reference {
  Array<double, 4> y{of_queries, constant(0)};
  Array<double, 4> dq{of_queries, constant(0)};
  Array<double, 4> dk{of_keys, constant(0)};
  Array<double, 4> dv{of_keys, constant(0)};
  double lse[heads][queries] = {};
  double delta[heads][queries] = {};

  Reference() {
    for_each(2, {heads, queries}, [&](const At& at) { add_query(at[0], at[1]); });
  }

  void add_query(int64 head, int64 i) {
    const int64 last = i + keys - queries;
    const int64 first = std::max<int64>(last - window + 1, 0);
    std::vector<double> weights(keys);
    std::vector<double> pulls(keys);
    double total = 0;
    for (int64 j = first; j <= last; ++j) {
      for (int d = 0; d < size; ++d) {
        weights[j] += q({0, head, i, d}) * k({0, 0, j, d}) * scale;
        pulls[j] += cotangent({0, head, i, d}) * v({0, 0, j, d});
      }
      total += weights[j] = std::exp(weights[j]);
    }
    lse[head][i] = std::log(total);
    for (int64 j = first; j <= last; ++j) delta[head][i] += weights[j] / total * pulls[j];
    for (int64 j = first; j <= last; ++j) {
      const double p = weights[j] / total;
      const double slope = p * (pulls[j] - delta[head][i]) * scale;
      for (int d = 0; d < size; ++d) {
        const At own = {0, head, i, d};
        const At other = {0, 0, j, d};
        y.add(own, p * v(other));
        dq.add(own, slope * k(other));
        dk.add(other, slope * q(own));
        dv.add(other, p * cotangent(own));
      }
    }
  }
};

Reference& reference() {
  static Reference made;
  return made;
}

/// Probabilities are rounded to float16, so the errors are a share of the largest element.
void expect_near(Array<float, 4>& got, Array<double, 4>& exact, const At& extents) {
  double largest = 0;
  for_each(4, extents, [&](const At& at) { largest = std::max(largest, std::abs(exact(at))); });
  for_each(4, extents, [&](const At& at) {
    ASSERT_NEAR(got(at), exact(at), 0x1p-10 * largest) << text(4, at);
  });
}

template <int Rows, int Columns = size>
auto tiles_of(auto& array) {
  return ty::pipelined(ty::partition(array.view(), ty::shape<Rows, Columns>));
}

AttentionOrder order_of(int64 own_heads, int64 tiles) {
  using ty::FastDivisor;
  return {own_heads * tiles, FastDivisor(own_heads), FastDivisor(tiles),
          FastDivisor(1),    FastDivisor(heads),     1};
}

constexpr Band<true, true> band{queries, keys, window - 1, 0};

struct Operands {
  Array<half, 4> queries{of_queries, q};
  Array<half, 4> keys{of_keys, k};
  Array<half, 4> values{of_keys, v};
  Array<half, 4> cotangents{of_queries, cotangent};
};

/// The query is the later of the last two coordinates, whichever way the array lies.
double lse_in_base_two(const At& at) { return reference().lse[at[1]][at[2] + at[3]] / std::log(2); }
double delta(const At& at) { return reference().delta[at[1]][at[2] + at[3]]; }

TYPED_TEST(Attending, GivesTheResultAndItsLogSumExp) {
  Operands x;
  Array<float, 4> y(of_queries);
  Array<float, 4> lse({1, heads, queries, 1});
  const auto kernel =
      attention_of<true>(order_of(heads, 2), mask_of<false>(band), Scores<float>{scale});
  TypeParam::template run<256>(ty::grid(1), kernel, tiles_of<128>(x.queries), tiles_of<64>(x.keys),
                               tiles_of<64>(x.values), y.view(), lse.view());
  expect_near(y, reference().y, of_queries);
  EXPECT_TRUE(lse.holds([](const At& at) { return reference().lse[at[1]][at[2]]; }, 1e-5));
}

TYPED_TEST(Attending, GivesTheGradientOfTheQueries) {
  Operands x;
  Array<float, 4> dq(of_queries);
  Array<float, 4> lses({1, heads, queries, 1}, lse_in_base_two);
  Array<float, 4> deltas({1, heads, queries, 1}, delta);
  const QueriesGradient kernel{order_of(heads, 2), mask_of<false>(band), Scores<float>{scale},
                               Absent{}};
  TypeParam::template run<256>(ty::grid(2), kernel, tiles_of<128>(x.queries),
                               tiles_of<128>(x.cotangents), tiles_of<64>(x.keys),
                               tiles_of<64>(x.values), lses.view(), deltas.view(), Absent{},
                               dq.view());
  expect_near(dq, reference().dq, of_queries);
}

TYPED_TEST(Attending, GivesTheGradientsOfTheKeysAndValues) {
  Operands x;
  Array<float, 4> dk(of_keys);
  Array<float, 4> dv(of_keys);
  Array<float, 4> lses({1, heads, 1, queries}, lse_in_base_two);
  Array<float, 4> deltas({1, heads, 1, queries}, delta);
  const KeysGradient kernel{order_of(1, 2), mask_of<true>(band), Scores<float>{scale}, Absent{}};
  TypeParam::template run<256>(ty::grid(1), kernel, tiles_of<128>(x.keys), tiles_of<128>(x.values),
                               tiles_of<64>(x.queries), tiles_of<64>(x.cotangents),
                               tiles_of<1, 64>(lses), tiles_of<1, 64>(deltas), Absent{}, dk.view(),
                               dv.view());
  expect_near(dk, reference().dk, of_keys);
  expect_near(dv, reference().dv, of_keys);
}

}  // namespace
