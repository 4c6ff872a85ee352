// Each law of the algebra at every coordinate of random layouts: static, run-time and mixed.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <vector>

#include "layout/support.hpp"

namespace tilery::test {
namespace {

class Law : public testing::Test {
 protected:
  int64 below(int64 n) { return int64(random_() % n); }
  int64 extent() { return std::vector{1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8}[below(11)]; }

  /// Half are one-to-one with strides that divide each other; the rest have any strides.
  Tree layout() {
    std::vector<algebra::Leaf> leaves(1 + below(3));
    const bool orderly = below(2) == 0;
    int64 stride = 1;
    for (auto& leaf : leaves) {
      if (below(4) == 0) stride *= extent();
      leaf = {extent(), orderly ? stride : below(14) - (below(8) == 0 ? 7 : 0)};
      stride *= leaf.extent.value;
    }
    if (below(2) == 0) std::shuffle(leaves.begin(), leaves.end(), random_);

    std::vector<Tree> modes;
    for (const auto& leaf : leaves) modes.push_back(Tree::of(leaf.extent, leaf.stride));
    if (modes.size() == 1) return modes[0];
    if (modes.size() == 2) return Tree::tuple(modes[0], modes[1]);
    return below(2) == 0 ? Tree::tuple(modes[0], modes[1], modes[2])
                         : Tree::tuple(Tree::tuple(modes[0], modes[1]), modes[2]);
  }

  /// Calls law(a, b, result) wherever the operation answers, which must be often enough to count.
  /// Wholly run-time operands must be answered exactly when static ones are.
  void holds(Operation operation, auto law) {
    constexpr int trials = 2000;
    int answered = 0;
    for (int trial = 0; trial < trials && !HasFailure(); ++trial) {
      const Tree a = layout();
      const Tree b = layout();
      SCOPED_TRACE(algebra::layout_text(a) + " and " + algebra::layout_text(b));
      const bool defined = apply(operation, a, b, all_static).has_value();
      answered += defined ? 1 : 0;
      for (const uint64 dynamic : {all_static, all_dynamic, uint64{random_()}}) {
        const auto result = apply(operation, a, b, dynamic);
        if (dynamic == all_dynamic) {
          ASSERT_EQ(result.has_value(), defined);
        }
        if (result) law(a, b, *result);
      }
    }
    EXPECT_GT(answered, trials / 5);
  }

 private:
  std::mt19937_64 random_{7};
};

bool is_one_to_one(const std::vector<int64>& values) {
  return std::set(values.begin(), values.end()).size() == values.size();
}

TEST_F(Law, Coalesce) {
  holds(of_first<algebra::coalesce_tree>, [](const Tree& a, const Tree&, const Tree& r) {
    ASSERT_EQ(offsets(r), offsets(a));
    ASSERT_EQ(r.rank(), r.leaves().count);
  });
}

TEST_F(Law, StaticCoalesceLeavesNothingToJoin) {
  for (int trial = 0; trial < 3000; ++trial) {
    const auto modes = algebra::coalesced(layout().leaves()).leaves();
    for (int i = 1; i < modes.count; ++i) {
      ASSERT_GT(std::min(modes[i - 1].extent.value, modes[i].extent.value), 1);
      ASSERT_NE(modes[i - 1].extent.value * modes[i - 1].stride.value, modes[i].stride.value);
    }
  }
}

TEST_F(Law, Composition) {
  holds(algebra::compose_trees, [](const Tree& a, const Tree& b, const Tree& r) {
    ASSERT_EQ(size_of(r), size_of(b));
    for (int64 i = 0; i < size_of(b); ++i) ASSERT_EQ(at(r, i), at(a, at(b, i)));
    for (int i = 0; i < b.rank() && b.rank() > 1; ++i) {
      ASSERT_EQ(size_of(r.mode(i)), size_of(b.mode(i)));
    }
  });
}

TEST_F(Law, Complement) {
  holds(algebra::complement_tree, [](const Tree& a, const Tree& whole, const Tree& r) {
    const auto own = offsets(a);
    const auto gaps = offsets(r);
    ASSERT_TRUE(std::is_sorted(gaps.begin(), gaps.end()));
    std::vector<int64> sums;
    for (const int64 x : std::set(own.begin(), own.end())) {
      for (const int64 y : gaps) sums.push_back(x + y);
    }
    std::sort(sums.begin(), sums.end());
    for (size_t i = 0; i < sums.size(); ++i) ASSERT_EQ(sums[i], int64(i));

    int64 period = 1;
    for (const auto& [extent, stride] : a.leaves()) {
      if (extent.value > 1) period = std::max(period, extent.value * stride.value);
    }
    ASSERT_EQ(int64(sums.size()), detail::round_up(size_of(whole), period));
  });
}

TEST_F(Law, RightInverse) {
  holds(of_first<algebra::right_inverse_tree>, [](const Tree& a, const Tree&, const Tree& r) {
    for (int64 i = 0; i < size_of(r); ++i) {
      ASSERT_LT(at(r, i), size_of(a));
      ASSERT_EQ(at(a, at(r, i)), i);
    }
    const auto own = offsets(a);
    if (is_one_to_one(own) && *std::min_element(own.begin(), own.end()) == 0) {
      ASSERT_EQ(std::count(own.begin(), own.end(), size_of(r)), 0);
    }
  });
}

TEST_F(Law, LeftInverse) {
  holds(of_first<algebra::left_inverse_tree>, [](const Tree& a, const Tree&, const Tree& r) {
    for (int64 i = 0; i < size_of(a); ++i) {
      ASSERT_LT(at(a, i), size_of(r));
      ASSERT_EQ(at(r, at(a, i)), i);
    }
  });
}

TEST_F(Law, LogicalDivide) {
  holds(algebra::divide_trees, [](const Tree& a, const Tree& b, const Tree& r) {
    const Tree starts = *apply(algebra::complement_tree, b, a, all_static);
    ASSERT_EQ(r.rank(), 2);
    ASSERT_EQ(size_of(r.mode(0)), size_of(b));
    ASSERT_EQ(size_of(r.mode(1)), size_of(starts));
    for (int64 i = 0; i < size_of(r); ++i) {
      ASSERT_EQ(at(r, i), at(a, at(b, i % size_of(b)) + at(starts, i / size_of(b))));
    }
  });
}

/// Divides the layout (a, 3:1000, a, 2:5000) by the tiler <b, _, 1:1>.
template <auto Divide>
Tree divide_four_modes(algebra::Trace& trace, const Tree& a, const Tree& b) {
  Tree keep;
  keep.push({algebra::TreeNode::keep, 0, {}});
  Tree tiler = Tree::tuple(b, keep, Tree::of(1, 1));
  tiler[0].kind = algebra::TreeNode::by_mode;
  return Divide(trace, Tree::tuple(a, Tree::of(3, 1000), a, Tree::of(2, 5000)), tiler);
}

TEST_F(Law, DividesModeByMode) {
  const std::vector<int64> kept = {0, 1000, 2000};
  const std::vector<int64> beyond = {0, 5000};
  const auto part = [](const Tree& a, const Tree& b, int i) {
    return offsets(apply(algebra::divide_trees, a, b, all_static)->mode(i));
  };
  const auto has_rests = [&](const Tree& a, const Tree& b, const Tree& r, int first) {
    ASSERT_EQ(r.rank(), first + 4);
    ASSERT_EQ(offsets(r.mode(first)), part(a, b, 1));
    ASSERT_EQ(offsets(r.mode(first + 1)), kept);
    ASSERT_EQ(offsets(r.mode(first + 2)), offsets(a));
    ASSERT_EQ(offsets(r.mode(first + 3)), beyond);
  };
  holds(divide_four_modes<algebra::mode_by_mode<algebra::divide_trees>>,
        [&](const Tree& a, const Tree& b, const Tree& r) {
          ASSERT_EQ(offsets(r.mode(0).mode(0)), part(a, b, 0));
          has_rests(a, b, Tree::tuple(r.mode(0).mode(1), r.mode(1), r.mode(2), r.mode(3)), 0);
        });
  holds(divide_four_modes<algebra::zipped_divide_tree>,
        [&](const Tree& a, const Tree& b, const Tree& r) {
          ASSERT_EQ(offsets(r.mode(0)), part(a, b, 0));
          has_rests(a, b, r.mode(1), 0);
        });
  holds(divide_four_modes<algebra::tiled_divide_tree>,
        [&](const Tree& a, const Tree& b, const Tree& r) {
          ASSERT_EQ(offsets(r.mode(0)), part(a, b, 0));
          has_rests(a, b, r, 1);
        });
}

TEST_F(Law, LogicalProduct) {
  holds(algebra::multiply_trees, [](const Tree& a, const Tree& b, const Tree& r) {
    const Tree whole = Tree::of(a.size() * b.cosize(), 1);
    const Tree places = *apply(algebra::complement_tree, a, whole, all_static);
    ASSERT_EQ(algebra::layout_text(r.mode(0)), algebra::layout_text(a));
    ASSERT_EQ(size_of(r.mode(1)), size_of(b));
    for (int64 j = 0; j < size_of(b); ++j) ASSERT_EQ(at(r.mode(1), j), at(places, at(b, j)));
    if (size_of(r) < 500 && is_one_to_one(offsets(a)) && is_one_to_one(offsets(b))) {
      ASSERT_TRUE(is_one_to_one(offsets(r)));
    }
  });
}

TEST_F(Law, BlockedAndRakedProducts) {
  const auto regroups = [](int block) {
    return [block](const Tree& a, const Tree& b, const Tree& r) {
      ASSERT_EQ(r.rank(), std::max(a.rank(), b.rank()));
      Tree blocks = Tree::tuple();
      Tree copies = Tree::tuple();
      for (int i = 0; i < r.rank(); ++i) {
        blocks.adopt(r.mode(i).mode(block));
        copies.adopt(r.mode(i).mode(1 - block));
        ASSERT_EQ(size_of(blocks.mode(i)), i < a.rank() ? size_of(a.mode(i)) : 1);
        ASSERT_EQ(size_of(copies.mode(i)), i < b.rank() ? size_of(b.mode(i)) : 1);
      }
      ASSERT_EQ(offsets(blocks), offsets(a));
      ASSERT_EQ(offsets(copies),
                offsets(apply(algebra::multiply_trees, a, b, all_static)->mode(1)));
    };
  };
  holds(algebra::zipped_product_tree<true>, regroups(0));
  holds(algebra::zipped_product_tree<false>, regroups(1));
}

}  // namespace
}  // namespace tilery::test
