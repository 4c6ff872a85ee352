// Reads and writes a tree of known terms as text, such as "(6,2):(8,2)". For the host only.
#pragma once

#include <string>
#include <string_view>

#include <tilery/core/checked.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/layout/value/tree.hpp>

namespace tilery::detail::algebra {

/// The deepest nesting of a layout that is read from text or made in Python.
inline constexpr int max_layout_depth = 16;

/// layout = part ":" part.   part = ["_"] ["-"] digits | "(" [part {"," part}] ")".
class LayoutParser {
 public:
  explicit LayoutParser(std::string_view text) : text_(text) {}

  Tree parse() {
    read_shape(0);
    expect(':');
    read_stride(0);
    if (skip_spaces() < text_.size()) refuse("expected the end of the text");
    return tree_;
  }

 private:
  void read_shape(int depth) {
    const size_t start = skip_spaces();
    if (tree_.count == max_layout_modes) {
      refuse("more than " + std::to_string(max_layout_modes) + " modes");
    }
    if (depth == max_layout_depth && peek('(')) {
      refuse("nested more than " + std::to_string(max_layout_depth) + " deep");
    }
    if (!accept('(')) {
      const int64 extent = read_integer("expected an extent or '('");
      if (extent < 1) refuse("an extent must be positive", start);
      if (!product_fits(size_, extent)) refuse("the size must fit in 64 bits", start);
      size_ *= extent;
      tree_.push({TreeNode::leaf, 0, {extent, 0}});
      return;
    }
    const int at = tree_.count;
    tree_.push({TreeNode::tuple, 0, {}});
    if (accept(')')) return;
    do {
      read_shape(depth + 1);
      ++tree_[at].children;
    } while (accept(','));
    if (!accept(')')) refuse("expected ',' or ')'");
  }

  /// Follows the shape from node `at`, and returns the node after that subtree.
  int read_stride(int at) {
    constexpr std::string_view rule = ": a stride must have its shape's nesting";
    TreeNode& node = tree_[at++];
    if (node.kind == TreeNode::leaf) {
      const size_t start = skip_spaces();
      const int64 stride = read_integer("expected an integer" + std::string(rule));
      const int64 steps = node.mode.extent.value - 1;
      if (!product_fits(steps, stride) || !sum_fits(span_, int64(magnitude(steps * stride)))) {
        refuse("offsets must fit in 64 bits", start);
      }
      span_ += int64(magnitude(steps * stride));
      node.mode.stride = stride;
      return at;
    }
    expect('(', rule);
    for (int i = 0; i < node.children; ++i) {
      if (i > 0) expect(',', rule);
      at = read_stride(at);
    }
    expect(')', rule);
    return at;
  }

  int64 read_integer(const std::string& expectation) {
    const size_t start = skip_spaces();
    take('_');
    const bool negative = take('-');
    if (!at_digit()) refuse(expectation);
    int64 value = 0;
    while (at_digit()) {
      const int digit = text_[at_++] - '0';
      if (value > (int64_max - digit) / 10) refuse("an integer must fit in 64 bits", start);
      value = value * 10 + digit;
    }
    return negative ? -value : value;
  }

  size_t skip_spaces() {
    while (take(' ') || take('\t') || take('\n') || take('\r')) {
    }
    return at_;
  }
  bool at_digit() const { return at_ < text_.size() && text_[at_] >= '0' && text_[at_] <= '9'; }
  bool take(char c) {
    const bool found = at_ < text_.size() && text_[at_] == c;
    if (found) ++at_;
    return found;
  }
  bool peek(char c) { return skip_spaces() < text_.size() && text_[at_] == c; }
  bool accept(char c) { return peek(c) && take(c); }
  void expect(char c, std::string_view why = "") {
    if (!accept(c)) refuse(std::string("expected '") + c + "'" + std::string(why));
  }

  [[noreturn]] void refuse(const std::string& problem) const { refuse(problem, at_); }
  [[noreturn]] static void refuse(const std::string& problem, size_t position) {
    throw Error(Error::Kind::value,
                "Layout: at position " + std::to_string(position) + ", " + problem);
  }

  std::string_view text_;
  size_t at_ = 0;
  Tree tree_;
  int64 size_ = 1;
  int64 span_ = 1;
};

/// Positions in errors count from 0.
inline Tree parse_layout(std::string_view text) { return LayoutParser(text).parse(); }

inline std::string part_text(const Tree& tree, int at, Term Leaf::* part) {
  if (tree[at].kind == TreeNode::leaf) return std::to_string((tree[at].mode.*part).value);
  std::string text = "(";
  for (int i = 0; i < tree[at].children; ++i) {
    if (i > 0) text += ',';
    text += part_text(tree, child_of(tree, at, i), part);
  }
  return text + ")";
}

/// A tiler that applies mode by mode is written <a,b>.
inline std::string layout_text(const Tree& tree, int at = 0) {
  if (tree[at].kind == TreeNode::keep) return "_";
  if (tree[at].kind != TreeNode::by_mode) {
    return part_text(tree, at, &Leaf::extent) + ":" + part_text(tree, at, &Leaf::stride);
  }
  std::string text = "<";
  for (int i = 0; i < tree[at].children; ++i) {
    if (i > 0) text += ',';
    text += layout_text(tree, child_of(tree, at, i));
  }
  return text + ">";
}

}  // namespace tilery::detail::algebra
