// The submodule tilery._core.operators: the operator table, and plans.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "bindings/bind.hpp"
#include "bindings/kernel.hpp"
#include "bindings/python_caller.hpp"
#include "bindings/trace/slow_path.hpp"
#include "exec/call_cache.hpp"
#include "exec/planned_call.hpp"
#include "graph/expr.hpp"
#include "runtime/message.hpp"

namespace tilery::python {
namespace {

using detail::Operator;
using detail::Parameter;
using detail::PlannedCall;

std::string_view role_name(const Parameter& parameter) {
  constexpr std::array names = {"array", "arrays", "operand", "array",  "operand", "number",
                                "array", "array",  "array",   "seed",   "integer", "axes",
                                "pair",  "axis",   "flag",    "number", "choice",  "dtype"};
  static_assert(names.size() == static_cast<std::size_t>(Parameter::Role::dtype) + 1);
  return names[static_cast<std::size_t>(parameter.role)];
}

std::vector<std::string_view> dtypes_of(const Operator& definition) {
  std::vector<std::string_view> names;
#define TILERY_ROW(enumerator, type, name) \
  if (definition.row.typing.accepts(DType::enumerator)) names.emplace_back(name);
  TILERY_DETAIL_DTYPES(TILERY_ROW)
#undef TILERY_ROW
  return names;
}

nb::object call(const detail::Dispatcher& dispatcher, nb::handle out, const nb::args& given,
                Purpose purpose = Purpose::call) {
  PythonCaller caller(static_cast<const Operator&>(dispatcher.function()), given, out, purpose);
  dispatcher.call(caller);
  return caller.finish();
}

nb::object try_call(const detail::Dispatcher& dispatcher, nb::handle out, const nb::args& given) {
  if (needs_slow_path(items_of(given), out)) return nb::not_implemented();
  return call(dispatcher, out, given, Purpose::unwatched_call);
}

void check_call(const PlannedCall& plan, const nb::args& given) {
  const auto& definition = static_cast<const Operator&>(plan.function());
  const PythonCaller caller(definition, given, nb::none(), Purpose::planning);
  detail::naming_errors(definition.name(), [&] { plan.require_planned(caller.arguments); });
}

PlannedCall* make_plan(const Operator& definition, const nb::dict& choices, const nb::args& given) {
  const PythonCaller caller(definition, given, nb::none(), Purpose::planning);
  return plan_call(unowned(definition), caller, choices);
}

nb::list outputs_of(const PlannedCall& plan) {
  nb::list outputs;
  for (const detail::StridedArray& type : plan.compiled().outputs()) {
    const std::vector<std::int64_t> shape(type.shape.begin(), type.shape.end());
    outputs.append(nb::make_tuple(shape, name_of(type.dtype), to_string(plan.compiled().device())));
  }
  return outputs;
}

/// For tests: the schedule of each candidate of each program.
std::vector<std::vector<std::string>> schedules_of(const PlannedCall& plan) {
  std::vector<std::vector<std::string>> schedules;
  for (const auto& stage : plan.compiled().executor().plan().stages) {
    schedules.emplace_back();
    for (const auto& candidate : candidates_for(stage.program, plan.compiled().device())) {
      schedules.back().push_back(candidate.schedule);
    }
  }
  return schedules;
}

void bind_table(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("default", &Parameter::fallback)
      .def_ro("needed_with", &Parameter::needed_with)
      .def_ro("positional", &Parameter::positional)
      .def_prop_ro("role", role_name)
      .def_prop_ro("is_traced", &Parameter::is_traced)
      .def_prop_ro("is_option", &Parameter::is_option);
  nb::class_<Operator>(module, "Operator")
      .def_prop_ro("name", [](const Operator& self) { return self.name(); })
      .def_ro("family", &Operator::family)
      .def_prop_ro("parameters", [](const Operator& self) { return self.row.parameters; })
      .def_prop_ro("dtypes", dtypes_of)
      .def_prop_ro("torch", [](const Operator& self) { return self.row.torch; })
      .def_prop_ro("flops", [](const Operator& self) { return self.row.flops; })
      .def_prop_ro("results", [](const Operator& self) { return self.row.results; })
      .def_prop_ro("summary", [](const Operator& self) { return self.row.summary; })
      .def(
          "try_call",
          [](const Operator& self, nb::handle out, const nb::args& given) {
            return try_call(detail::Dispatcher(self), out, given);
          },
          nb::arg("out").none(), nb::arg("arguments"))
      .def("plan", make_plan);
  module.def(
      "table",
      [](bool whole) {
        const auto table = detail::operator_table();
        std::vector rows(table.begin(), table.end());
        std::erase_if(rows, [&](const Operator* row) { return !whole && row->name()[0] == '_'; });
        return rows;
      },
      nb::arg("whole") = false, nb::rv_policy::reference);
  module.def("cached_call_count", detail::cached_call_count);
}

void bind_plans(nb::module_& module) {
  module.def("dtype_name",
             [](nb::handle dtype) { return name_of(parse_dtype(dtype_name(dtype).c_str())); });
  module.def("device_name",
             [](std::string_view device) { return to_string(Device::parse(device)); });
  nb::class_<Placeholder>(module, "Placeholder")
      .def("__init__", [](Placeholder* self, const std::vector<std::int64_t>& shape,
                          std::string_view dtype, std::string_view device) {
        const detail::Planned planned(Spec{shape, parse_dtype(dtype), Device::parse(device)});
        new (self) Placeholder{std::get<Tensor>(planned.held)};
      });

  nb::class_<PlannedKernel>(module, "PlannedKernel", "One kernel of a plan.")
      .def_ro("schedule", &PlannedKernel::schedule, "The name of its way of working.")
      .def_ro("configuration", &PlannedKernel::configuration, "Its sizes, as text.")
      .def_ro("bytes", &PlannedKernel::bytes, "What it reads and writes.")
      .def_ro("name", &PlannedKernel::name, "On a GPU, as a profiler shows it.")
      .def_ro("reads", &PlannedKernel::reads,
              "The arguments, results and temporaries that it reads.")
      .def_ro("writes", &PlannedKernel::writes, "Those that it writes.")
      .def_prop_ro(
          "source", [](const PlannedKernel& self) { return self.source(); },
          "What it runs, as text.")
      .def("__repr__", [](const PlannedKernel& self) {
        return detail::join("<", self.schedule, " (", self.configuration, "), ", self.bytes,
                            " bytes>");
      });
  nb::class_<PlannedCall>(module, "PlannedCall")
      .def(
          "call",
          [](const PlannedCall& self, nb::handle out, const nb::args& given) {
            return call(self, out, given);
          },
          nb::arg("out").none(), nb::arg("arguments"))
      .def(
          "try_call",
          [](const PlannedCall& self, nb::handle out, const nb::args& given) {
            return try_call(self, out, given);
          },
          nb::arg("out").none(), nb::arg("arguments"))
      .def("check", check_call)
      .def("describe", &PlannedCall::describe)
      .def_prop_ro(
          "kernels",
          [](const PlannedCall& self) { return self.compiled().executor().list().describe(); })
      .def_prop_ro("outputs", outputs_of)
      .def_prop_ro("workspace_bytes",
                   [](const PlannedCall& self) { return self.compiled().workspace_bytes(); })
      .def_prop_ro("schedules", schedules_of)
      .def_prop_ro("chosen", [](const PlannedCall& self) {
        return self.compiled().executor().list().schedules;
      });
}

}  // namespace

PlannedCall* plan_call(std::shared_ptr<const detail::Function> function,
                       const detail::Caller& caller, const nb::dict& choices) {
  const auto chosen = [&]<class T>(const char* name, const T& otherwise) {
    return choices.contains(name) && !choices[name].is_none() ? nb::cast<T>(choices[name])
                                                              : otherwise;
  };
  const auto stream = chosen("stream", std::uintptr_t{0});
  detail::BuildOptions options{
      {.tune = chosen("tune", false),
       .stream = stream != 0 ? std::bit_cast<Stream>(stream) : caller.stream,
       .donated = chosen("donated", std::vector<int>())},
      chosen("candidate", -1)};
  if (const auto limit = chosen("workspace_limit", std::int64_t{-1}); limit >= 0)
    options.workspace_limit = limit;
  for (const auto [name, ways] : chosen("kernels", nb::dict())) {
    options.kernels.emplace(nb::cast<std::string>(name), to_replacement(nb::cast<nb::list>(ways)));
  }
  std::vector<detail::Planned> arguments(caller.arguments.begin(), caller.arguments.end());
  const nb::gil_scoped_release unlocked;
  return new PlannedCall(std::move(function), std::move(arguments), std::move(options));
}

void bind_operators(nb::module_& module) {
  // Other libraries may hold on to our functions until after the interpreter has gone.
  nb::set_leak_warnings(false);
  nb::module_ operators = module.def_submodule("operators");
  bind_table(operators);
  bind_plans(operators);
}

}  // namespace tilery::python
