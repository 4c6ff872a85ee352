// Expr's numbers and views.
#include "graph/expr.hpp"

#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery {
namespace {

using detail::ExprParts;
using detail::Term;
namespace graph = detail::graph;

Expr viewed(const char* name, const Expr& x, const auto& view) {
  return detail::naming_errors(
      name, [&] { return ExprParts::make(view(ExprParts::term(x)), x.dtype()); });
}

}  // namespace

Expr::Expr(Scalar number)
    : Expr(graph::literal(number).shared(), graph::widest(number.kind()), true) {}

const Dims& Expr::shape() const { return node_->shape; }

std::int64_t Expr::shape(int axis) const {
  return detail::naming_errors(
      "shape", [&] { return shape().empty() ? 1 : shape()[graph::checked_axis(axis, rank())]; });
}

Expr Expr::slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step) const {
  return viewed("slice", *this, [&](const Term& x) {
    return graph::slice(x, graph::checked_axis(axis, rank()), start, stop, step);
  });
}

Expr Expr::reshape(const Dims& shape) const {
  return viewed("reshape", *this, [&](const Term& x) { return graph::reshape(x, shape); });
}

Expr Expr::permute(const Dims& axes) const {
  return viewed("permute", *this, [&](const Term& x) { return graph::permute(x, axes); });
}

Expr Expr::broadcast_to(const Dims& shape) const {
  return viewed("broadcast_to", *this, [&](const Term& x) { return graph::broadcast(x, shape); });
}

}  // namespace tilery
