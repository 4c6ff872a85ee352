// Builds call nodes and their results.
#include "graph/family.hpp"

#include <algorithm>
#include <ranges>

#include "graph/promotion.hpp"
#include "graph/terms.hpp"

namespace tilery::detail::graph {
namespace {

using Kind = Operation::Kind;

Operation giving(Kind kind, const Family::Result& result) {
  return {.kind = kind,
          .type = compute_type(result.storage),
          .storage = result.storage,
          .shape = result.shape};
}

}  // namespace

std::vector<Term> call(const Family& family, std::vector<Term> operands, Attributes attributes) {
  if (!family.has_kernel(operands, attributes)) return family.decompose(operands, attributes);
  const std::vector<Family::Result> results = family.results(operands, attributes);
  Operation operation = giving(Kind::call, results.front());
  operation.family = &family;
  operation.attributes = std::move(attributes);
  const Term first(Node(std::move(operation), std::move(operands)));
  std::vector<Term> terms;
  for (int index = 0; index < std::ssize(results); ++index)
    terms.push_back(result_of(first, index));
  return terms;
}

Term sum_of_products(const Family& family, std::vector<Term> operands, Attributes attributes) {
  if (std::ranges::none_of(operands, [](const Term& x) { return element_count(x->shape) == 0; })) {
    return call(family, std::move(operands), std::move(attributes)).front();
  }
  const Family::Result result = family.results(operands, attributes).front();
  return zeros(result.shape, compute_type(result.storage));
}

Term result_of(const Term& call, int index) {
  if (index == 0) return call;
  Operation operation =
      giving(Kind::result, call->family->results(call->operands, call->attributes).at(index));
  operation.axis = index;
  return Term(Node(std::move(operation), {call}));
}

Term as_operand(const Term& x, DType dtype) {
  if (x->storage == dtype) return x;
  std::vector<const Node*> views;
  const Term* source = &x;
  for (; (*source)->is_view(); source = (*source)->operands.data()) views.push_back(&**source);
  Term result = cast(*source, dtype);
  for (const Node* view : std::views::reverse(views)) {
    Operation operation = *view;
    operation.type = result->type;
    operation.storage = dtype;
    result = Term(Node(std::move(operation), {result}));
  }
  return result;
}

}  // namespace tilery::detail::graph
