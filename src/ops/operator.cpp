// What all operators share: checking arguments, promotion, and labelling the result.
#include "ops/operator.hpp"

#include <algorithm>
#include <cmath>

#include "graph/expr.hpp"
#include "graph/family.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"

namespace tilery::detail {
namespace {

using graph::compute_type;
using graph::is_real;
using Role = Parameter::Role;
using Reads = Typing::Reads;

struct Traced {
  std::size_t index;
  const Parameter* parameter;
  Expr value;

  [[nodiscard]] bool promotes() const { return parameter->role <= Role::operand; }
  [[nodiscard]] bool is_weak() const { return ExprParts::is_weak(value); }
  [[nodiscard]] Term term() const { return ExprParts::term(value); }
};

/// What the argument has to be, if it is not.
const char* unmet_rule(Role role, const Expr& value) {
  const bool number = ExprParts::is_weak(value);
  const bool integer = graph::kind_of(value.dtype()) == Scalar::Kind::integer;
  switch (role) {
    case Role::operand:
    case Role::filler:
      return nullptr;
    case Role::number:
      return number ? nullptr : "a number";
    case Role::mask:
      return value.dtype() == DType::boolean ? nullptr : "a bool array";
    case Role::indices:
      return integer && !number ? nullptr : "an integer array";
    case Role::seed:
      return integer ? nullptr : "an integer or an integer array";
    case Role::index:
      return integer && number ? nullptr : "an integer";
    default:
      return number ? "an array" : nullptr;
  }
}

std::optional<Expr> traced_value(const Parameter& parameter, const Argument& argument) {
  if (std::holds_alternative<std::monostate>(argument)) {
    if (parameter.fallback == "None") return std::nullopt;
    throw_error(Error::Kind::type, parameter.name, " must be given");
  }
  if (!parameter.is_traced()) return std::nullopt;
  if (std::holds_alternative<const Tensor*>(argument)) {
    throw_error(Error::Kind::type, parameter.name, " is a Tensor among Exprs; a fused function ",
                "takes each of its tensors as an argument");
  }
  const auto* number = std::get_if<Scalar>(&argument);
  const Expr value = number != nullptr ? Expr(*number) : *std::get<const Expr*>(argument);
  if (const char* rule = unmet_rule(parameter.role, value)) {
    const std::string got =
        ExprParts::is_weak(value) ? "a number" : join("an array of ", value.dtype());
    throw_error(Error::Kind::type, parameter.name, " must be ", rule, ", got ", got);
  }
  return value;
}

DType common_dtype(const Typing& typing, std::span<const Traced> arguments) {
  if (typing.reads == Reads::truths) return DType::boolean;
  using Strength = graph::Promotable::Strength;
  std::vector<graph::Promotable> operands;
  for (const Traced& argument : arguments) {
    if (!argument.promotes()) continue;
    const Strength strength =
        argument.value.rank() == 0 ? Strength::zero_dimensional : Strength::array;
    operands.push_back({argument.value.dtype(), argument.is_weak() ? Strength::number : strength});
  }
  DType dtype = graph::promote(operands);
  if (!typing.accepts(dtype)) {
    constexpr std::array wanted = {"",
                                   "an integer or a float",
                                   "a float",
                                   "bool or an integer",
                                   "a float of 16 bits or more",
                                   "an integer"};
    throw_error(Error::Kind::type, "the dtype must be ", wanted[static_cast<int>(typing.takes)],
                ", got ", dtype);
  }
  // An int64 is wide enough for the sum of any integers but these.
  if (!is_real(dtype) && !(dtype == DType::uint64 && typing.integers == DType::int64)) {
    dtype = (dtype == DType::boolean ? typing.booleans : typing.integers).value_or(dtype);
  }
  // Arithmetic on numbers alone is done in double, as the host would do it.
  return is_real(dtype) && std::ranges::all_of(arguments, &Traced::is_weak) ? DType::float64
                                                                            : dtype;
}

/// `x` as a value of `dtype`: an integer wraps to it, and a float is not rounded to it.
Term as_value(const Traced& x, DType dtype) {
  const DType own = x.value.dtype();
  const bool fits = is_real(dtype) || dtype == compute_type(dtype) ||
                    (!is_real(own) && own != DType::uint64 && graph::promote(own, dtype) == dtype);
  if (fits) return graph::convert(x.term(), compute_type(dtype));
  return graph::cast(x.term(), dtype);
}

Term as_comparand(const Traced& x, DType dtype, bool any_int64) {
  if (dtype == DType::uint64) return graph::convert(x.term(), dtype);
  if (!is_real(dtype)) return graph::convert(x.term(), any_int64 ? DType::int64 : DType::int32);
  const Term value = graph::convert(x.term(), compute_type(dtype));
  return x.value.dtype() == dtype ? value : graph::cast(value, dtype);
}

NumberCheck range_check(std::string_view function, std::string_view parameter, DType dtype) {
  return [function, parameter, dtype, range = graph::finite_range(dtype)](Scalar value) {
    if (is_real(dtype) && !std::isfinite(value.real())) return;
    if (value.real() >= range.lowest.real() && value.real() <= range.highest.real()) return;
    throw_error(Error::Kind::value, function, ": ", parameter, " must lie in ", dtype, "'s range [",
                to_string(range.lowest), ", ", to_string(range.highest), "], got ",
                to_string(value));
  };
}

Term as_term(OperatorCall& call, Reads reads, const Traced& x, bool any_int64) {
  const Parameter& parameter = *x.parameter;
  if (parameter.role == Role::own || parameter.role == Role::mask) return x.term();
  if (parameter.role > Role::mask) return graph::convert(x.term(), DType::int64);
  if (reads == Reads::truths) return graph::truth(x.term());
  // No compute type holds both a uint64 and a negative number, to compare them.
  const bool bounded = parameter.bounded || reads == Reads::bounds ||
                       (reads == Reads::comparands && call.dtype == DType::uint64);
  if (bounded && x.is_weak() && call.dtype != DType::boolean) {
    call.require(x.term(), range_check(call.name, parameter.name, call.dtype));
  }
  return reads == Reads::comparands ? as_comparand(x, call.dtype, any_int64)
                                    : as_value(x, call.dtype);
}

std::vector<Expr> apply(const Operator& definition, std::span<const Argument> arguments) {
  const OperatorRow& row = definition.row;
  if (arguments.size() < row.parameters.size()) {
    throw_error(Error::Kind::value, row.parameters[0].name, " must not be empty");
  }
  std::vector<Traced> traced;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Parameter& parameter = definition.parameter(index, arguments.size());
    if (auto value = traced_value(parameter, arguments[index])) {
      traced.push_back({index, &parameter, std::move(*value)});
    }
  }
  OperatorCall call{row.name, row.parameters, arguments};
  call.terms.resize(arguments.size());
  call.dtype = common_dtype(row.typing, traced);
  const bool any_int64 = std::ranges::any_of(
      traced, [](const Traced& x) { return compute_type(x.value.dtype()) == DType::int64; });
  for (const Traced& x : traced)
    call.terms[x.index] = as_term(call, row.typing.reads, x, any_int64);

  const Term first = row.graph(call);
  std::vector<std::pair<Term, DType>> values = std::move(call.more_results);
  values.emplace(values.begin(), first, row.typing.result.value_or(call.dtype));

  // A kernel that replaces the operator would read its arguments from memory, in their own dtypes.
  std::vector<Term> operands(1);
  for (const Traced& x : traced) {
    operands.push_back(x.is_weak() ? x.term() : graph::cast(x.term(), x.value.dtype()));
  }
  operands.insert(operands.end(), call.subjects.begin(), call.subjects.end());
  std::vector<Expr> results;
  for (const auto& [exact, dtype] : values) {
    // Fusing changes no meaning, so a result is rounded or wrapped as if it had been stored. Only a
    // float8 waits for a cast or a store: three bits are too few to compute with.
    const bool rounds = dtype != compute_type(dtype) && !graph::is_float8(dtype);
    const Term& value = operands[0] = rounds ? graph::as_operand(exact, dtype) : exact;
    auto application =
        std::make_shared<Application>(Application{row.name, dtype, call.checks, values.size()});
    if (const auto& [other, avoided] = call.shortcut; other)
      application->shortcut = {rounds ? graph::as_operand(other, dtype) : other, avoided};
    const Term result(Node({.kind = Operation::Kind::applied,
                            .type = value->type,
                            .storage = value->storage,
                            .shape = value->shape,
                            .application = std::move(application)},
                           operands));
    results.push_back(
        ExprParts::make(result, dtype, std::ranges::all_of(traced, &Traced::is_weak)));
  }
  return results;
}

}  // namespace

bool Typing::accepts(DType dtype) const {
  if (takes == Takes::no_bool) return dtype != DType::boolean;
  if (takes == Takes::integers) return graph::kind_of(dtype) == Scalar::Kind::integer;
  if (takes == Takes::wide_floats) return is_real(dtype) && size_of(dtype) > 1;
  return takes == Takes::all || is_real(dtype) == (takes == Takes::floats);
}

std::vector<Expr> Operator::trace(std::span<const Argument> arguments) const {
  return naming_errors(name(), [&] { return apply(*this, arguments); });
}

const Parameter& Operator::parameter(std::size_t index, std::size_t count) const {
  // Only the first can take several arguments, so count from the back.
  const std::size_t after = count - 1 - index;
  return row.parameters[after < row.parameters.size() ? row.parameters.size() - 1 - after : 0];
}

std::string Operator::argument_name(std::size_t index, std::size_t count) const {
  const Parameter& found = parameter(index, count);
  return found.role == Role::arrays ? join(found.name, "[", index, "]") : std::string(found.name);
}

}  // namespace tilery::detail
