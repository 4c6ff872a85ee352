// Sharing, limits and the order of nodes.
#include "graph/graph.hpp"

#include <gtest/gtest.h>

#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "support/errors.hpp"

namespace tilery::detail::graph {
namespace {

std::size_t node_count(const Term& term) { return Graph({&term, 1}).nodes.size(); }

TEST(Graph, SharesWhatIsEqualAndNothingElse) {
  const Term x = input(1, 0, {}, DType::float32);
  EXPECT_EQ(node_count(exp(x + 1) * exp(x + 1)), 5);
  EXPECT_EQ(node_count((x + 0.0) * (x + -0.0)), 6);
  const Term two = convert(literal(2.0), DType::float32);
  EXPECT_EQ(node_count((x + 2) * (x + two)), 6);
}

TEST(Graph, ViewsOfViewsAreOneNodeOrNone) {
  const Term x = input(1, 0, {4, 6}, DType::float32);
  EXPECT_EQ(node_count(permute(permute(x, {1, 0}), {1, 0})), 1);
  EXPECT_EQ(node_count(reshape(reshape(x, {24}), {4, 6})), 1);
  const Term corner = slice(slice(permute(x, {1, 0}), 0, 5, 0, -2), 1, 1, 3, 1);
  EXPECT_EQ(node_count(corner), 2);
  EXPECT_EQ(corner->shape, (Dims{3, 2}));
  EXPECT_EQ(corner->map.strides({6, 1}), (Dims{-2, 6}));
  EXPECT_EQ(corner->map.offset({6, 1}), 11);
}

TEST(Graph, ADeepChainNeedsNoStack) {
  Term x = input(1, 0, {}, DType::float32);
  for (int i = 0; i < 100'000; ++i) x = -x;
  EXPECT_EQ(node_count(x), 100'001);
}

TEST(Graph, RefusesOneNodeTooMany) {
  Term x = input(1, 0, {}, DType::float32);
  for (int i = 1; i < max_graph_nodes; ++i) x = -x;
  EXPECT_EQ(node_count(x), max_graph_nodes);
  EXPECT_TRUE(test::throws([&] { return node_count(-x); }, "at most 131072 nodes"));
}

TEST(Graph, RefusesAShapeThatWouldOverflow) {
  const Term column = input(1, 0, {std::int64_t{1} << 40, 1}, DType::float32);
  EXPECT_TRUE(test::throws([&] { return column + permute(column, {1, 0}); }, "at most 2^56"));
}

}  // namespace
}  // namespace tilery::detail::graph
