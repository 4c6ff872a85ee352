// A value with a gradient rule of its own, for a graph whose primitives' rules would give a slow
// backward pass. It is a `gate` node, so it costs a forward kernel nothing.
#pragma once

#include <functional>
#include <vector>

#include "graph/node.hpp"

namespace tilery::detail::graph {

struct OwnGradient : Application {
  /// From the value's cotangent to that of each input.
  using Rule = std::function<std::vector<Term>(const Term& cotangent)>;

  Rule rule;

  /// Null for any other node. The inputs are the operands after the first.
  static const OwnGradient* of(const Operation& node) {
    return node.kind == Operation::Kind::gate
               ? static_cast<const OwnGradient*>(node.application.get())
               : nullptr;
  }
};

inline Term with_gradient(const Term& value, std::vector<Term> inputs, OwnGradient::Rule rule) {
  inputs.insert(inputs.begin(), value);
  auto own = std::make_shared<OwnGradient>();
  own->rule = std::move(rule);
  return Term(Node({.kind = Operation::Kind::gate,
                    .type = value->type,
                    .storage = value->storage,
                    .shape = value->shape,
                    .application = std::move(own)},
                   std::move(inputs)));
}

}  // namespace tilery::detail::graph
