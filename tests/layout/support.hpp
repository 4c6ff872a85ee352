// What the layout tests share: text, a plain evaluator, and a way to run the algebra with any of
// its operands' integers left for run time.
#pragma once

#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include <tilery/layout.hpp>
#include <tilery/layout/value/text.hpp>

namespace tilery::test {

namespace algebra = detail::algebra;
using algebra::Tree;

std::string text(const auto& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

/// The offset of an index. The last mode takes whatever the others leave.
inline int64 at(const Tree& layout, int64 index) {
  int64 offset = 0;
  for (int i = 0; i < layout.count; ++i) {
    if (layout[i].kind != algebra::TreeNode::leaf) continue;
    const int64 extent = layout[i].mode.extent.value;
    offset += (i + 1 == layout.count ? index : index % extent) * layout[i].mode.stride.value;
    index /= extent;
  }
  return offset;
}

inline int64 size_of(const Tree& layout) { return layout.size().value; }

inline std::vector<int64> offsets(const Tree& layout) {
  std::vector<int64> all(size_of(layout));
  for (size_t i = 0; i < all.size(); ++i) all[i] = at(layout, int64(i));
  return all;
}

using Operation = Tree (*)(algebra::Trace&, const Tree&, const Tree&);

template <auto Unary>
Tree of_first(algebra::Trace& trace, const Tree& a, const Tree& /*b*/) {
  return Unary(trace, a);
}

inline constexpr uint64 all_static = 0;
inline constexpr uint64 all_dynamic = ~uint64{0};

/// Does at run time what `lift` does with templates. Each bit of `dynamic` hides one integer from
/// the operation, whose recorded steps then run on the real values. Empty if either part refuses.
inline std::optional<Tree> apply(Operation operation, Tree a, Tree b, uint64 dynamic) {
  static std::vector<algebra::TermStep> steps(1 << 16);
  algebra::Trace trace{steps.data(), int(steps.size())};
  std::vector<int64> values;
  const auto each_term = [](Tree& tree, auto action) {
    for (int i = 0; i < tree.count; ++i) {
      if (tree[i].kind != algebra::TreeNode::leaf) continue;
      action(tree[i].mode.extent);
      action(tree[i].mode.stride);
    }
  };
  int bit = 0;
  const auto hide = [&](algebra::Term& term) {
    if ((dynamic >> (bit++ % 64) & 1) == 0) return;
    values.push_back(term.value);
    term = trace.record(algebra::TermOp::input);
  };
  each_term(a, hide);
  each_term(b, hide);

  Tree result = operation(trace, a, b);
  if (trace.refusal != algebra::Refusal::none) return {};
  const auto read = [&](algebra::TermOperand x) { return x.known ? x.value : values[x.value]; };
  for (int i = int(values.size()); i < trace.count; ++i) {
    const auto& [op, x, y, z] = steps[i];
    if (op == algebra::TermOp::check && read(x) == 0) return {};
    values.push_back(algebra::evaluate(op, read(x), read(y), read(z)));
  }
  each_term(result, [&](algebra::Term& term) { term = read(term.operand()); });
  return result;
}

}  // namespace tilery::test
