// The algebra against the reference cases in data/.
#include <gtest/gtest.h>

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "layout/support.hpp"

namespace tilery::test {
namespace {

constexpr const char* defined_rows =
#include "layout-cases.inc"
    ;
constexpr const char* undefined_rows =
#include "layout-cases-undefined.inc"
    ;

struct Case {
  std::string row;
  std::string name;
  Operation operation;
  Tree a, b, expected;
};

Tree operand(const std::string& field) {
  if (field.empty() || field == "-") return Tree::of(1, 0);
  return algebra::parse_layout(field.find(':') == std::string::npos ? field + ":1" : field);
}

std::vector<Case> read_cases(const char* rows) {
  const std::map<std::string, Operation> operations = {
      {"coalesce", of_first<algebra::coalesce_tree>},
      {"composition", algebra::compose_trees},
      {"complement", algebra::complement_tree},
      {"right_inverse", of_first<algebra::right_inverse_tree>},
      {"left_inverse", of_first<algebra::left_inverse_tree>},
      {"logical_divide", algebra::divide_trees},
      {"zipped_divide", algebra::zipped_divide_tree},
      {"logical_product", algebra::multiply_trees}};
  std::vector<Case> cases;
  std::istringstream lines(rows);
  for (std::string row; std::getline(lines, row);) {
    std::string name, a, b, expected;
    std::istringstream(row) >> name >> a >> b >> expected;
    cases.push_back({row, name, operations.at(name), operand(a), operand(b), operand(expected)});
  }
  return cases;
}

std::string without_idle_strides(Tree tree) {
  for (int i = 0; i < tree.count; ++i) {
    if (tree[i].mode.extent.is(1)) tree[i].mode.stride = 0;
  }
  return algebra::layout_text(tree);
}

TEST(Reference, StaticOperandsGiveTheSameLayouts) {
  const auto cases = read_cases(defined_rows);
  ASSERT_EQ(cases.size(), 400U);
  for (const Case& c : cases) {
    const auto result = apply(c.operation, c.a, c.b, all_static);
    ASSERT_TRUE(result) << c.row;
    if (c.name == "left_inverse") {
      for (int64 i = 0; i < size_of(c.a); ++i) ASSERT_EQ(at(*result, at(c.a, i)), i) << c.row;
    } else {
      EXPECT_EQ(without_idle_strides(*result), without_idle_strides(c.expected)) << c.row;
    }
  }
}

TEST(Reference, RunTimeOperandsGiveTheSameFunctions) {
  for (const Case& c : read_cases(defined_rows)) {
    const auto result = apply(c.operation, c.a, c.b, all_dynamic);
    ASSERT_TRUE(result) << c.row;
    EXPECT_EQ(offsets(*result), offsets(*apply(c.operation, c.a, c.b, all_static))) << c.row;
  }
}

TEST(Reference, UndefinedCompositionsAreRefusedWhateverIsStatic) {
  const auto cases = read_cases(undefined_rows);
  ASSERT_EQ(cases.size(), 15U);
  std::mt19937_64 random(1);
  for (const Case& c : cases) {
    EXPECT_FALSE(apply(c.operation, c.a, c.b, all_static)) << c.row;
    EXPECT_FALSE(apply(c.operation, c.a, c.b, all_dynamic)) << c.row;
    for (int i = 0; i < 100; ++i) EXPECT_FALSE(apply(c.operation, c.a, c.b, random())) << c.row;
  }
}

}  // namespace
}  // namespace tilery::test
