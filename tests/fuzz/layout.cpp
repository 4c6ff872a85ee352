// Two layouts with a semicolon between them. Whatever the parser takes must print back to itself,
// and the algebra must answer or refuse it with no overflow.
#include <cassert>
#include <string>

#include <tilery/layout/value/text.hpp>
#include <tilery/layout/value/tiling.hpp>

#include "fuzzer.hpp"

using namespace tilery::detail::algebra;

namespace {

Tree read(std::string_view text) {
  const Tree tree = parse_layout(text);
  const std::string printed = layout_text(tree);
  assert(layout_text(parse_layout(printed)) == printed);
  assert(tree.size().value > 0 && tree.cosize().value > 0);
  return tree;
}

void attempt(auto operation, const auto&... operands) {
  try {
    Trace trace;
    operation(trace, operands...);
  } catch (const tilery::Error&) {
  }
}

}  // namespace

void fuzz(std::string_view bytes) try {
  const std::size_t split = bytes.find(';');
  const Tree a = read(bytes.substr(0, split));
  for (const auto unary : {coalesce_tree, right_inverse_tree, left_inverse_tree}) attempt(unary, a);
  if (split == bytes.npos) return;
  const Tree b = read(bytes.substr(split + 1));
  for (const auto binary : {compose_trees, complement_tree, divide_trees, tiled_divide_tree,
                            multiply_trees, zipped_product_tree<true>}) {
    attempt(binary, a, b);
  }
} catch (const tilery::Error&) {
}
