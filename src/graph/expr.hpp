// The library's way in and out of an Expr.
#pragma once

#include <tilery/expr.hpp>

#include "graph/node.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {

struct ExprParts {
  static Expr make(const Term& term, DType dtype, bool weak = false) {
    return {term.shared(), dtype, weak};
  }
  static Term term(const Expr& x) { return Term(x.node_); }
  static bool is_weak(const Expr& x) { return x.weak_; }
};

/// Runs `work`, putting `name` before the message of any Error that does not start with it.
auto naming_errors(std::string_view name, const auto& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(join(name, ": "))) throw;
    throw_error(error.kind(), name, ": ", error.what());
  }
}

}  // namespace tilery::detail
