// The submodule tilery._core.fuse: recordings of Python functions, their plans and derivatives.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "bindings/arrays/library.hpp"
#include "bindings/bind.hpp"
#include "bindings/fuse/detour.hpp"
#include "bindings/fuse/flat_caller.hpp"
#include "bindings/fuse/recording.hpp"
#include "bindings/fuse/shortcut.hpp"
#include "bindings/python_caller.hpp"
#include "exec/planned_call.hpp"
#include "gradient/derivative.hpp"
#include "graph/expr.hpp"
#include "graph/graph.hpp"

namespace tilery::python {
namespace {

using detail::PlannedCall;

/// Checks each step as it is recorded, and knows the shape and dtype of each value.
struct Tape {
  std::vector<Expr> values;
};

nb::list call(const detail::Dispatcher& dispatcher, const FlatFunction& callee, nb::handle out,
              const nb::args& given) {
  FlatCaller caller(callee, items_of(given), out);
  dispatcher.call(caller);
  return caller.finish();
}

PlannedCall* make_plan(const FlatFunction& callee, bool tune, const nb::dict& kernels,
                       int candidate, std::uintptr_t stream, const nb::args& given) {
  const FlatCaller caller(callee, items_of(given), nb::none(), Purpose::planning);
  return plan_call(callee.function, caller, tune, kernels, candidate, stream);
}

nb::tuple differentiate(const FlatFunction& callee, const nb::tuple& descriptions,
                        const std::vector<int>& wanted, bool arguments_only) {
  const std::int64_t trace = detail::unique_id();
  std::deque<Expr> leaves;
  std::vector<detail::Argument> arguments(descriptions.size());
  for (int slot = 0; slot < std::ssize(arguments); ++slot) {
    const nb::handle given = descriptions[slot];
    if (!given.is_none()) arguments[slot] = &leaves.emplace_back(leaf_of(given, trace, slot));
  }
  const detail::Derivative found = detail::naming_errors(callee.function->name(), [&] {
    return detail::differentiate(callee.function, arguments, wanted, arguments_only);
  });
  return nb::make_tuple(FlatFunction(found.forward, arguments.size()),
                        FlatFunction(found.backward, found.reads.size() + found.varies.size()),
                        found.reads, found.reached, found.varies);
}

void bind_tape(nb::module_& module) {
  nb::class_<Tape>(module, "Tape")
      .def(nb::init<>())
      .def("leaf", [](Tape& self, nb::handle description,
                      int slot) { self.values.push_back(leaf_of(description, 0, slot)); })
      .def("step",
           [](Tape& self, nb::handle step) {
             self.values.push_back(RecordedStep(step).evaluate(self.values));
           })
      .def("shape", [](const Tape& self, int i) { return to_tuple(self.values.at(i).shape()); })
      .def("dtype", [](const Tape& self, int i) { return name_of(self.values.at(i).dtype()); });
}

void bind_function(nb::module_& module) {
  nb::class_<FlatFunction>(module, "Function")
      .def("__init__",
           [](FlatFunction* self, std::string name, const std::vector<std::string>& names,
              nb::handle steps, std::vector<std::size_t> results) {
             new (self) FlatFunction(
                 std::make_shared<Recording>(std::move(name), names, steps, std::move(results)),
                 names.size());
           })
      .def(
          "call",
          [](const FlatFunction& self, nb::handle out, const nb::args& given) {
            return call(detail::Dispatcher(*self.function), self, out, given);
          },
          nb::arg("out").none(), nb::arg("arguments"))
      .def(
          "call_planned",
          [](const FlatFunction& self, const PlannedCall& plan, nb::handle out,
             const nb::args& given) { return call(plan, self, out, given); },
          nb::arg("plan"), nb::arg("out").none(), nb::arg("arguments"))
      .def("plan", make_plan)
      .def("differentiate", differentiate);
}

}  // namespace

void bind_fuse(nb::module_& parent) {
  nb::module_ module = parent.def_submodule("fuse");
  bind_tape(module);
  bind_function(module);
  module.attr("max_graph_nodes") = detail::max_graph_nodes;
  module.def("set_traced_type", set_traced_type);
  module.def("needs_detour",
             [](const nb::args& objects) { return needs_detour(items_of(objects), nb::none()); });
  module.def("shortcut_key", shortcut_key);
  module.def("take_shortcut", take_shortcut, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "is_array", [](nb::handle x) { return framework_of(x) != Framework::none && !is_traced(x); },
      nb::arg().none());
}

}  // namespace tilery::python
