// Attention's options and gradients on a GPU against the CPU, so that compute-sanitizer sees the
// generated kernels.
#include <gtest/gtest.h>

#include <functional>

#include <tilery/tilery.hpp>

#include "gradient/backpropagate.hpp"
#include "graph/expr.hpp"
#include "support/gpu.hpp"

namespace tilery::test {
namespace {

using detail::ExprParts;
using detail::Term;
using Attend = std::function<Expr(const Expr& q, const Expr& k, const Expr& v)>;

/// The result, and with `trains` the three gradients, flattened into one float32 array.
Tensor results_on(Device device, const Attend& attend, const Dims& queries, const Dims& keys,
                  bool trains) {
  const auto all = fuse([&](const Expr& seed) {
    std::vector<Expr> given;
    std::vector<Term> terms;
    for (const Dims& shape : {queries, keys, keys}) {
      const Expr counted = positions(seed.broadcast_to({detail::element_count(shape)}), 0);
      const Expr angles =
          astype(remainder(counted * counted, 1009), DType::float32) + std::ssize(given);
      given.push_back(astype(sin(angles), DType::bfloat16).reshape(shape));
      terms.push_back(ExprParts::term(given.back()));
    }
    const Term result = ExprParts::term(attend(given[0], given[1], given[2]));
    std::vector<Term> found;
    if (trains) found = detail::Backpropagation({result}, terms).gradients({terms.data(), 1});
    found.push_back(result);
    std::vector<Expr> flat;
    flat.reserve(found.size());
    for (const Term& x : found) flat.push_back(ExprParts::make(x, DType::float32).reshape({-1}));
    return concat(flat, 0);
  });
  const std::int64_t seed = 0;
  return all(Tensor::from_pointer(&seed, {1}).to(device)).to(Device::cpu());
}

void expect_agreement(const Attend& attend, const Dims& queries = {1, 2, 150, 64},
                      const Dims& keys = {1, 1, 301, 64}, bool trains = true) {
  const Tensor exact = results_on(Device::cpu(), attend, queries, keys, trains);
  const float size = *max(abs(exact)).data<float>();
  ASSERT_GT(size, 0.01);
  TILERY_NEEDS_GPU();
  const Tensor got = results_on(Device::cuda(0), attend, queries, keys, trains);
  EXPECT_LE(*max(abs(sub(got, exact))).data<float>(), 0x1p-6 * size);
}

/// 0, 1, 2 and so on, on the device of `like`.
Expr counting(const Expr& like, std::int64_t count) {
  return positions(like.reshape({-1}).slice(0, 0, count), 0);
}

TEST(GpuAttention, MasksAndDrops) {
  expect_agreement([](const Expr& q, const Expr& k, const Expr& v) {
    const Expr shown = remainder(counting(q, 150).reshape({150, 1}) + counting(q, 301), 200) < 140;
    return attention(q, k, v, {.causal = true, .mask = shown, .dropout = 0.25, .seed = 3});
  });
}

TEST(GpuAttention, TakesPackedSequencesAndACap) {
  expect_agreement([](const Expr& q, const Expr& k, const Expr& v) {
    return attention(q, k, v,
                     {.window = 70,
                      .softcap = 2.0,
                      .query_offsets = counting(q, 3) * 70,
                      .key_offsets = counting(q, 3) * 150});
  });
}

TEST(GpuAttention, TakesAScoreFunctionAndABias) {
  expect_agreement([](const Expr& q, const Expr& k, const Expr& v) {
    const Expr waves = sin(astype(counting(q, 301), DType::float32));
    return flex_attention(q, k, v, [&](const Expr& scores) { return scores * waves; },
                          {.mask = waves});
  });
}

TEST(GpuAttention, DecodesFromPages) {
  const auto attend = [](const Expr& q, const Expr& k, const Expr& v) {
    return attention(q, k, v,
                     {.key_lengths = counting(q, 2) * 600 + 21,
                      .page_table = remainder(counting(q, 80) * 7, 50).reshape({2, 40})});
  };
  expect_agreement(attend, {2, 4, 1, 128}, {50, 1, 16, 128}, false);
}

}  // namespace
}  // namespace tilery::test
