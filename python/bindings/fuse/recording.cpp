#include "bindings/fuse/recording.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "graph/expr.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::python {
namespace {

using detail::Argument;
using detail::ExprParts;
using detail::Term;
namespace graph = detail::graph;

Dims dims_of(nb::handle sequence) {
  Dims dims;
  for (const nb::handle item : sequence) dims.push_back(nb::cast<std::int64_t>(item));
  return dims;
}

const Expr& at(std::span<const Expr> values, std::size_t position) {
  if (position >= values.size()) throw nb::index_error("a step names a value that does not exist");
  return values[position];
}

}  // namespace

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

Expr leaf_of(nb::handle description, std::int64_t trace, int slot) {
  if (const std::optional<Scalar> number = plain_number(description)) {
    const DType dtype = graph::widest(number->kind());
    return ExprParts::make(graph::number_argument(trace, slot, dtype), dtype, true);
  }
  const DType dtype = parse_dtype(nb::cast<std::string>(description[1]));
  return ExprParts::make(graph::input(trace, slot, dims_of(description[0]), dtype), dtype);
}

RecordedStep::RecordedStep(nb::handle step) : name_(nb::cast<std::string>(step[0])) {
  if (name_ == "array" || name_ == "number") {
    slot_ = nb::cast<int>(step[1]);
    return;
  }
  const auto table = detail::operator_table();
  const auto found = std::ranges::find(table, name_, &detail::Operator::name);
  if (found != table.end()) operator_ = *found;
  const std::size_t count = nb::len(step) - 1;
  for (std::size_t index = 0; index < count; ++index) {
    const nb::object field = step[index + 1];
    if (field.is_none()) {
      fields_.emplace_back();
    } else if (nb::isinstance<nb::str>(field)) {
      fields_.emplace_back(nb::cast<std::string>(field));
    } else if (const std::optional<Scalar> number = plain_number(field); !number) {
      fields_.emplace_back(dims_of(field));
    } else if (operator_ == nullptr || operator_->parameter(index, count).is_traced()) {
      fields_.emplace_back(static_cast<std::size_t>(number->integer()));
    } else {
      fields_.emplace_back(detail::Fixed{*number});
    }
  }
}

bool RecordedStep::is_row_major(const std::vector<bool>& marked) const {
  return name_ == "contiguous" || std::ranges::any_of(fields_, [&](const Field& field) {
           const auto* position = std::get_if<std::size_t>(&field);
           return position != nullptr && marked.at(*position);
         });
}

Expr RecordedStep::evaluate(std::span<const Expr> values) const {
  if (operator_ == nullptr) return rearrange(values);
  std::vector<Argument> arguments;
  for (const Field& field : fields_) {
    Argument& argument = arguments.emplace_back();
    if (const auto* position = std::get_if<std::size_t>(&field)) argument = &at(values, *position);
    if (const auto* fixed = std::get_if<detail::Fixed>(&field)) argument = *fixed;
    if (const auto* axes = std::get_if<Dims>(&field)) argument = axes;
    if (const auto* text = std::get_if<std::string>(&field)) argument = std::string_view(*text);
  }
  return operator_->trace(arguments).front();
}

Expr RecordedStep::rearrange(std::span<const Expr> values) const {
  const auto value = [&](int index) {
    return at(values, std::get<std::size_t>(fields_.at(index)));
  };
  const Expr x = value(0);
  const Term term = ExprParts::term(x);
  if (name_ == "detach") return ExprParts::make(graph::detached(term), x.dtype());
  if (name_ == "gate") {
    return ExprParts::make(graph::gated(term, ExprParts::term(value(1))), x.dtype());
  }
  const Dims& dims = std::get<Dims>(fields_.at(1));
  if (name_ == "contiguous") return value(0);
  if (name_ == "reshape") return x.reshape(dims);
  if (name_ == "permute") return x.permute(dims);
  if (name_ == "broadcast_to") return x.broadcast_to(dims);
  if (name_ == "slice" && dims.size() == 4) {
    return x.slice(static_cast<int>(dims[0]), dims[1], dims[2], dims[3]);
  }
  if (name_ == "positions" && dims.size() == 1 && x.rank() > 0) {
    const int axis = graph::checked_axis(dims[0], x.rank());
    Dims shape = Dims::filled(x.rank(), 1);
    shape[axis] = x.shape(axis);
    return ExprParts::make(graph::reshape(graph::positions(shape[axis]), shape), DType::int64)
        .broadcast_to(x.shape());
  }
  detail::throw_error(Error::Kind::value, "there is no step \"", name_, "\" that takes ", dims);
}

Recording::Recording(std::string name, std::vector<std::string> names, nb::handle steps,
                     std::vector<std::size_t> results)
    : Function(std::move(name)), names_(std::move(names)), results_(std::move(results)) {
  for (const nb::handle step : steps) {
    row_major_.push_back(steps_.emplace_back(step).is_row_major(row_major_));
  }
}

std::vector<Expr> Recording::trace(std::span<const Argument> arguments) const {
  std::vector<Expr> values;
  values.reserve(steps_.size());
  for (const RecordedStep& step : steps_) {
    if (step.slot() < 0) {
      values.push_back(step.evaluate(values));
    } else if (step.slot() < std::ssize(arguments) &&
               std::holds_alternative<const Expr*>(arguments[step.slot()])) {
      values.push_back(*std::get<const Expr*>(arguments[step.slot()]));
    } else {
      detail::throw_error(Error::Kind::type, "argument ", step.slot(), " is no array or number");
    }
  }
  std::vector<Expr> results;
  for (const std::size_t result : results_) results.push_back(at(values, result));
  return results;
}

}  // namespace tilery::python
