// The lifetime of nodes.
#include "graph/node.hpp"

#include <utility>

namespace tilery::detail {

Term::Term(Node node) : node_(std::make_shared<const Node>(std::move(node))) {
  element_count(node_->shape);
}

// Only the outermost destructor releases operands, so a long chain cannot overflow the stack.
Node::~Node() {
  thread_local std::vector<Term>* pending = nullptr;
  if (pending != nullptr) {
    for (Term& operand : operands) pending->push_back(std::move(operand));
    return;
  }
  pending = &operands;
  while (!operands.empty()) {
    const Term last = std::move(operands.back());
    operands.pop_back();
  }
  pending = nullptr;
}

}  // namespace tilery::detail
