// What operators' graphs ask of their arguments.
#include <algorithm>

#include "graph/expr.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operator.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {

int OperatorCall::axis(std::size_t index) const {
  return graph::checked_axis(fixed(index).integer(), terms[0]->shape.size());
}

Term OperatorCall::stored(std::size_t index) const { return graph::cast(terms[index], dtype); }

int OperatorCall::choice(std::size_t index, std::initializer_list<std::string_view> choices) const {
  const auto given = std::get<std::string_view>(arguments[index]);
  const auto* found = std::ranges::find(choices, given);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string listed;
  for (const std::string_view known : choices) listed += join("\"", known, "\", ");
  throw_error(Error::Kind::value, parameters[index].name, " must be one of ", listed, "got \"",
              given, "\"");
}

Term OperatorCall::number(std::size_t index) const {
  if (const auto* value = std::get_if<Scalar>(&arguments[index])) return graph::literal(*value);
  const Expr& given = *std::get<const Expr*>(arguments[index]);
  return ExprParts::is_weak(given) ? ExprParts::term(given) : Term();
}

void OperatorCall::require(const Term& subject, NumberCheck check) {
  if (subject->kind == Operation::Kind::scalar && subject->slot < 0) return check(subject->value);
  subjects.push_back(subject);
  checks.push_back(std::move(check));
}

IndexRule OperatorCall::require_within(const Term& indices, std::string_view parameter,
                                       std::int64_t extent, bool counts_from_end) {
  const IndexRule rule = IndexRule::of(name, parameter, extent, counts_from_end);
  if (element_count(indices->shape) == 0) return rule;
  for (const Reduction extreme : {Reduction::min, Reduction::max}) {
    require(graph::reshape(
                graph::reduce(extreme, indices, graph::every_axis(indices->shape.size())), {}),
            [rule](Scalar index) { rule.require(index.integer()); });
  }
  return rule;
}

}  // namespace tilery::detail
