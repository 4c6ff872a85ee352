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

Dims OperatorCall::sizes(std::size_t index, int count, std::int64_t least) const {
  // This keeps the products of such sizes far from overflowing.
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  const Dims& given = *std::get<const Dims*>(arguments[index]);
  const auto fits = [&](std::int64_t size) { return size >= least && size <= most; };
  if ((given.size() != 1 && given.size() != count) || !std::ranges::all_of(given, fits)) {
    throw_error(Error::Kind::value, parameters[index].name, " must be 1 or ", count,
                " integers from ", least, " to ", most, ", got ", given);
  }
  return given.size() == count ? given : Dims::filled(count, given[0]);
}

DType OperatorCall::dtype_of(std::size_t index) const {
  const auto* value = std::get_if<Scalar>(&arguments[index]);
  return value != nullptr ? Expr(*value).dtype() : std::get<const Expr*>(arguments[index])->dtype();
}

graph::RandomStream OperatorCall::random_stream(std::size_t index) const {
  if (!has(index)) throw_error(Error::Kind::type, "seed must be given");
  if (element_count(terms[index]->shape) != 1)
    throw_error(Error::Kind::value, "seed must have one element, got shape ", terms[index]->shape);
  return {graph::reshape(terms[index], {}), terms[index + 1]};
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
