// Gathers the rows into one table, and finds operators in it.
#include <algorithm>
#include <atomic>

#include <tilery/operators/results.hpp>

#include "graph/expr.hpp"
#include "ops/operator.hpp"

namespace tilery {
namespace detail {
namespace {

// Never freed, so that another thread or a static destructor can still call an operator at exit.
const std::vector<const Operator*>* gather() {
  auto* table = new std::vector<const Operator*>;
  const auto add = [table](std::string_view family, graph::Rows rows) {
    for (OperatorRow& row : rows) table->push_back(new Operator(std::move(row), family));
  };
  add("pointwise", graph::pointwise_rows());
  add("pointwise", graph::activation_rows());
  add("reduction", graph::reduction_rows());
  add("normalization", graph::normalization_rows());
  add("channel normalization", graph::channel_norm_rows());
  add("movement", graph::movement_rows());
  add("movement", graph::indexing_rows());
  add("accumulation", graph::accumulation_rows());
  add("pooling", graph::pooling_rows());
  add("pooling", graph::resampling_rows());
  add("sorting", graph::sorting_rows());
  add("random", graph::random_rows());
  add("random", graph::sampling_rows());
  add("matrix", graph::matrix_rows());
  add("matrix", graph::quantized_rows());
  add("matrix", graph::convolution_rows());
  add("matrix", graph::attention_rows());
  return table;
}

}  // namespace

std::int64_t unique_id() {
  static std::atomic<std::int64_t> count = 0;
  return ++count;
}

Function::Function(std::string name) : name_(std::move(name)), id_(unique_id()) {}

std::string Function::argument_name(std::size_t index, std::size_t /*count*/) const {
  return join("argument ", index);
}

std::span<const Operator* const> operator_table() {
  static const auto* const table = gather();
  return *table;
}

std::string signature_of(const Operator& definition) {
  std::string text;
  for (const Parameter& parameter : definition.row.parameters)
    text += join(text.empty() ? "(" : ", ", parameter.name);
  return text + ")";
}

const Function& find_operator(std::string_view name) {
  const auto table = operator_table();
  const auto found = std::ranges::find(table, name, &Operator::name);
  if (found != table.end()) return **found;
  std::string names;
  for (const Operator* known : table) {
    if (known->name()[0] != '_') names += (names.empty() ? "" : ", ") + known->name();
  }
  throw_error(Error::Kind::value, "there is no operator \"", name, "\"; there are ", names);
}

std::vector<Expr> record_all(const Function& function, std::span<const Argument> arguments,
                             std::span<const Tensor> outs) {
  if (std::ranges::any_of(outs, &Tensor::defined)) {
    throw_error(Error::Kind::value, function.name(),
                ": out belongs to the call of a fused function, and not inside it");
  }
  return function.trace(arguments);
}

Expr record(const Function& function, std::span<const Argument> arguments, const Tensor& out) {
  return record_all(function, arguments, {&out, 1}).front();
}

}  // namespace detail

Expr Expr::apply(const char* name, const Expr& x) {
  return detail::record(detail::find_operator(name), std::array<detail::Argument, 1>{&x}, {});
}

Expr Expr::apply(const char* name, const Expr& x, const Expr& y) {
  return detail::record(detail::find_operator(name), std::array<detail::Argument, 2>{&x, &y}, {});
}

}  // namespace tilery
