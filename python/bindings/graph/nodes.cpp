#include "bindings/graph/nodes.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <map>

#include "gradient/backpropagate.hpp"
#include "graph/expr.hpp"
#include "graph/family.hpp"
#include "graph/terms.hpp"

namespace tilery::python {
namespace {

using detail::Argument;
using detail::ExprParts;
namespace graph = detail::graph;

const Expr& at(std::span<const Expr> values, std::size_t position) {
  if (position >= values.size()) throw nb::index_error("a node reads one that does not exist");
  return values[position];
}

Primitive primitive_named(std::string_view name) {
  constexpr std::array names = {"input", "result",     "reshape", "permute", "broadcast_to",
                                "slice", "contiguous", "detach",  "vjp",     "gate"};
  static_assert(names.size() == static_cast<std::size_t>(Primitive::gate) + 1);
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) detail::throw_error(Error::Kind::value, "no node is called ", name);
  return static_cast<Primitive>(found - names.begin());
}

}  // namespace

Dims dims_of(nb::handle sequence) {
  Dims dims;
  for (const nb::handle item : sequence) dims.push_back(nb::cast<std::int64_t>(item));
  return dims;
}

std::optional<Scalar> plain_number(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (PyFloat_CheckExact(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyBool_Check(raw)) return raw == Py_True;
  if (!PyLong_CheckExact(raw)) return std::nullopt;
  std::int64_t value = 0;
  if (nb::try_cast(object, value)) return value;
  detail::throw_error(Error::Kind::value, "an integer must fit int64, got ",
                      nb::repr(object).c_str());
}

Expr leaf_of(nb::handle type, std::int64_t trace, int position) {
  const DType dtype = parse_dtype(nb::cast<std::string>(type[1]));
  if (nb::cast<bool>(type[2])) {
    return ExprParts::make(graph::number_argument(trace, position, dtype), dtype, true);
  }
  return ExprParts::make(graph::input(trace, position, dims_of(type[0]), dtype), dtype);
}

GraphNode::GraphNode(nb::handle node) : operands_(nb::cast<decltype(operands_)>(node[1])) {
  const auto name = nb::cast<std::string>(node[0]);
  const auto table = detail::operator_table();
  const auto found = std::ranges::find(table, name, &detail::Operator::name);
  if (found == table.end()) {
    primitive_ = primitive_named(name);
    integers_ = dims_of(node[2]);
    return;
  }
  operator_ = *found;
  for (const nb::handle attribute : node[2]) {
    if (attribute.is_none()) {
      attributes_.emplace_back();
    } else if (nb::isinstance<nb::str>(attribute)) {
      attributes_.emplace_back(nb::cast<std::string>(attribute));
    } else if (const std::optional<Scalar> number = plain_number(attribute)) {
      attributes_.emplace_back(detail::Fixed{*number});
    } else {
      attributes_.emplace_back(dims_of(attribute));
    }
  }
}

std::optional<std::size_t> GraphNode::argument() const {
  if (primitive_ != Primitive::input || integers_.size() != 1) return std::nullopt;
  return integers_[0];
}

bool GraphNode::is_row_major(const std::vector<bool>& earlier) const {
  return primitive_ == Primitive::contiguous ||
         std::ranges::any_of(operands_, [&](auto x) { return x && earlier.at(*x); });
}

std::optional<std::pair<std::size_t, std::size_t>> GraphNode::later_result() const {
  if (primitive_ != Primitive::result || integers_.size() != 1) return std::nullopt;
  return std::pair(operands_.at(0).value(), static_cast<std::size_t>(integers_[0]));
}

std::vector<Expr> GraphNode::evaluate(std::span<const Expr> earlier) const {
  return operator_ != nullptr ? apply_operator(earlier) : std::vector{apply_primitive(earlier)};
}

std::vector<Expr> GraphNode::apply_operator(std::span<const Expr> earlier) const {
  std::vector<Argument> arguments(operands_.size() + attributes_.size());
  std::size_t operands = 0;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    Argument& argument = arguments[index];
    if (operator_->parameter(index, arguments.size()).is_traced()) {
      if (const auto operand = operands_.at(operands++)) argument = &at(earlier, *operand);
      continue;
    }
    const Attribute& attribute = attributes_.at(index - operands);
    if (const auto* fixed = std::get_if<detail::Fixed>(&attribute)) argument = *fixed;
    if (const auto* axes = std::get_if<Dims>(&attribute)) argument = axes;
    if (const auto* text = std::get_if<std::string>(&attribute)) argument = std::string_view(*text);
  }
  return operator_->trace(arguments);
}

Expr GraphNode::apply_primitive(std::span<const Expr> earlier) const {
  const auto operand = [&](int index) { return at(earlier, operands_.at(index).value()); };
  const Expr x = operand(0);
  switch (primitive_.value()) {
    case Primitive::reshape:
      return x.reshape(integers_);
    case Primitive::permute:
      return x.permute(integers_);
    case Primitive::broadcast_to:
      return x.broadcast_to(integers_);
    case Primitive::slice:
      if (integers_.size() != 4) break;
      return x.slice(static_cast<int>(integers_[0]), integers_[1], integers_[2], integers_[3]);
    case Primitive::contiguous:
      return operand(0);
    case Primitive::detach:
      return ExprParts::make(graph::detached(ExprParts::term(x)), x.dtype());
    case Primitive::vjp: {
      const detail::Term own = ExprParts::term(x);
      const detail::Term found = detail::Backpropagation({ExprParts::term(operand(1))}, {own})
                                     .gradients(std::array{ExprParts::term(operand(2))})
                                     .front();
      return ExprParts::make(
          graph::as_operand(found ? found : graph::zeros(own->shape, own->type), x.dtype()),
          x.dtype());
    }
    case Primitive::gate:
      return ExprParts::make(graph::gated(ExprParts::term(x), ExprParts::term(operand(1))),
                             x.dtype());
    default:
      break;
  }
  detail::throw_error(Error::Kind::value, "a primitive cannot have the attributes ", integers_);
}

GraphFunction::GraphFunction(std::string name, std::vector<std::string> names, nb::handle nodes,
                             std::vector<std::size_t> results)
    : Function(std::move(name)), names_(std::move(names)), results_(std::move(results)) {
  for (const nb::handle node : nodes) {
    row_major_.push_back(nodes_.emplace_back(node).is_row_major(row_major_));
  }
}

std::vector<Expr> GraphFunction::trace(std::span<const Argument> arguments) const {
  std::vector<Expr> values;
  values.reserve(nodes_.size());
  std::map<std::size_t, std::vector<Expr>> several;
  for (const GraphNode& node : nodes_) {
    const std::optional<std::size_t> position = node.argument();
    if (const auto later = node.later_result()) {
      values.push_back(at(several[later->first], later->second));
    } else if (!position) {
      std::vector<Expr> made = node.evaluate(values);
      values.push_back(made.front());
      if (made.size() > 1) several[values.size() - 1] = std::move(made);
    } else if (*position < arguments.size() &&
               std::holds_alternative<const Expr*>(arguments[*position])) {
      values.push_back(*std::get<const Expr*>(arguments[*position]));
    } else {
      detail::throw_error(Error::Kind::type, "argument ", *position, " is no array or number");
    }
  }
  std::vector<Expr> results;
  for (const std::size_t result : results_) results.push_back(at(values, result));
  return results;
}

}  // namespace tilery::python
