// ty::plan in C++: completes lists of arguments, and hands them to a PlannedCall.
#include <tilery/plan.hpp>

#include <charconv>
#include <ostream>

#include "exec/planned_call.hpp"
#include "ops/operator.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

using Role = Parameter::Role;

Planned default_of(const Parameter& parameter) {
  const std::string text(parameter.fallback);
  if (text.empty() || text == "None") return std::nullopt;
  if (text == "False" || text == "True") return text == "True";
  if (text.front() == '"') return text.substr(1, text.size() - 2).c_str();
  if (text.find_first_of(".e") == std::string::npos) return std::stoll(text);
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

std::int64_t whole_number(Scalar number, std::string_view function) {
  if (number.kind() != Scalar::Kind::real) return number.integer();
  throw_error(Error::Kind::type, function, ": an axis or a size must be an integer, got ",
              to_string(number));
}

/// C++ writes an axis or a flag as it writes any number, so only the parameter tells them apart.
Planned as_taken(const Operator& definition, const Parameter& parameter, Planned given) {
  if (const auto* number = std::get_if<Scalar>(&given.held);
      number != nullptr && !parameter.is_traced()) {
    const Scalar value = *number;
    if (parameter.is_list()) return Axes(whole_number(value, definition.name()));
    given.held =
        Fixed{parameter.role == Role::axis ? whole_number(value, definition.name()) : value};
  }
  const bool text = parameter.role >= Role::choice;
  if (std::holds_alternative<std::monostate>(given.held) ||
      (text == std::holds_alternative<std::string>(given.held) &&
       parameter.is_list() == std::holds_alternative<Dims>(given.held) &&
       (parameter.is_traced() || !std::holds_alternative<Tensor>(given.held)))) {
    return given;
  }
  throw_error(Error::Kind::type, definition.name(), ": ", parameter.name,
              " is of the wrong kind; the order is ", signature_of(definition));
}

std::vector<Planned> completed(const Operator& definition, std::span<const Planned> given) {
  const std::vector<Parameter>& parameters = definition.row.parameters;
  const std::size_t count = std::max(given.size(), parameters.size());
  if (count > parameters.size() && parameters[0].role != Role::arrays) {
    throw_error(Error::Kind::type, definition.name(), ": takes ", signature_of(definition),
                ", got ", count, " arguments");
  }
  std::vector<Planned> arguments;
  for (std::size_t index = 0; index < count; ++index) {
    const Parameter& parameter = definition.parameter(index, count);
    arguments.push_back(as_taken(definition, parameter,
                                 index < given.size() ? given[index] : default_of(parameter)));
  }
  return arguments;
}

std::shared_ptr<const PlannedCall> plan_operator(std::string_view name,
                                                 std::span<const Planned> arguments,
                                                 const PlanOptions& options) {
  const auto& definition = dynamic_cast<const Operator&>(find_operator(name));
  return std::make_shared<PlannedCall>(unowned(definition), completed(definition, arguments),
                                       BuildOptions{options});
}

}  // namespace

Planned::Planned(const Spec& spec)
    : held(placeholder({spec.dtype, spec.shape, row_major_strides(spec.shape)}, spec.device)) {}

Planned::Planned(const Tensor& tensor) {
  if (tensor.defined()) held = placeholder(type_of(tensor), tensor.device());
}

Planned::Planned(const Argument& argument) {
  if (const auto* tensor = std::get_if<const Tensor*>(&argument)) *this = Planned(**tensor);
  if (const auto* number = std::get_if<Scalar>(&argument)) held = *number;
  if (const auto* fixed = std::get_if<Fixed>(&argument)) held = *fixed;
  if (const auto* axes = std::get_if<const Dims*>(&argument)) held = **axes;
  if (const auto* text = std::get_if<std::string_view>(&argument)) held = std::string(*text);
}

Argument Planned::borrowed() const {
  if (const auto* tensor = std::get_if<Tensor>(&held)) return tensor;
  if (const auto* number = std::get_if<Scalar>(&held)) return *number;
  if (const auto* fixed = std::get_if<Fixed>(&held)) return *fixed;
  if (const auto* axes = std::get_if<Dims>(&held)) return axes;
  if (const auto* text = std::get_if<std::string>(&held)) return *text;
  return {};
}

PlanBase::PlanBase(std::shared_ptr<const PlannedCall> planned) : planned_(std::move(planned)) {
  const CompiledCall& compiled = planned_->compiled();
  kernels = compiled.executor().list().describe();
  for (const StridedArray& type : compiled.outputs())
    outputs.push_back({type.shape, type.dtype, compiled.device()});
  workspace_bytes = static_cast<std::int64_t>(compiled.workspace_bytes());
}

PlanBase::PlanBase(std::shared_ptr<const Function> function, std::span<const Planned> arguments,
                   const PlanOptions& options)
    : PlanBase(std::make_shared<PlannedCall>(
          std::move(function), std::vector<Planned>(arguments.begin(), arguments.end()),
          BuildOptions{options})) {}

PlanBase::PlanBase(std::string_view name, std::span<const Planned> arguments,
                   const PlanOptions& options)
    : PlanBase(plan_operator(name, arguments, options)) {}

void PlanBase::call(std::span<const Argument> arguments, std::span<Tensor> results,
                    Stream stream) const {
  if (results.size() != outputs.size()) {
    throw_error(Error::Kind::type, planned_->function().name(), ": has ", outputs.size(),
                " results, so it needs a Plan<std::array<Tensor, ", outputs.size(), ">>");
  }
  const std::vector<Planned>& planned = planned_->arguments();
  CallArray<Argument> storage(std::max(planned.size(), arguments.size()));
  const std::span<Argument> all = storage.span();
  std::ranges::copy(arguments, all.begin());
  // Each number that stands for a list needs one of its own. No operator has more.
  std::array<Dims, 4> lists;
  std::size_t used = 0;
  for (std::size_t index = 0; index < planned.size(); ++index) {
    const auto* number = std::get_if<Scalar>(&all[index]);
    if (index >= arguments.size()) {
      if (planned_->function().is_option(index, planned.size()))
        all[index] = planned[index].borrowed();
    } else if (number != nullptr && std::holds_alternative<Fixed>(planned[index].held)) {
      all[index] = Fixed{*number};
    } else if (number != nullptr && std::holds_alternative<Dims>(planned[index].held)) {
      all[index] = &(lists.at(used++) = {whole_number(*number, planned_->function().name())});
    }
  }
  NativeCaller caller(all, results, stream);
  planned_->call(caller);
}

std::ostream& operator<<(std::ostream& stream, const PlanBase& plan) {
  return stream << plan.planned_->describe();
}

}  // namespace tilery::detail
