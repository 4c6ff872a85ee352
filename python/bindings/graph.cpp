// The submodule tilery._core.graph: graphs that Python builds, their plans and derivatives.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "bindings/arrays/library.hpp"
#include "bindings/bind.hpp"
#include "bindings/graph/flat_caller.hpp"
#include "bindings/graph/nodes.hpp"
#include "bindings/python_caller.hpp"
#include "exec/planned_call.hpp"
#include "gradient/derivative.hpp"
#include "graph/expr.hpp"
#include "graph/graph.hpp"

namespace tilery::python {
namespace {

using detail::PlannedCall;

/// Checks a node, whose operands are positions in `types`, and gives each result's shape and dtype.
nb::list infer(nb::handle node, const nb::tuple& types) {
  std::vector<Expr> operands;
  for (const nb::handle type : types) {
    operands.push_back(leaf_of(type, 0, static_cast<int>(operands.size())));
  }
  nb::list found;
  for (const Expr& result : GraphNode(node).evaluate(operands)) {
    found.append(nb::make_tuple(to_tuple(result.shape()), name_of(result.dtype())));
  }
  return found;
}

nb::list call(const detail::Dispatcher& dispatcher, const FlatFunction& callee, nb::handle out,
              const nb::args& given) {
  FlatCaller caller(callee, items_of(given), out);
  dispatcher.call(caller);
  return caller.finish();
}

PlannedCall* make_plan(const FlatFunction& callee, const nb::dict& choices, const nb::args& given) {
  const FlatCaller caller(callee, items_of(given), nb::none(), Purpose::planning);
  return plan_call(callee.function, caller, choices);
}

nb::tuple differentiate(const FlatFunction& callee, const nb::tuple& types,
                        const std::vector<int>& wanted, bool arguments_only) {
  const std::int64_t trace = detail::unique_id();
  std::deque<Expr> leaves;
  std::vector<detail::Argument> arguments(types.size());
  for (int position = 0; position < std::ssize(arguments); ++position) {
    arguments[position] = &leaves.emplace_back(leaf_of(types[position], trace, position));
  }
  const detail::Derivative found = detail::naming_errors(callee.function->name(), [&] {
    return detail::differentiate(callee.function, arguments, wanted, arguments_only);
  });
  return nb::make_tuple(FlatFunction(found.forward, arguments.size()),
                        FlatFunction(found.backward, found.reads.size() + found.varies.size()),
                        found.reads, found.reached, found.varies);
}

void bind_function(nb::module_& module) {
  nb::class_<FlatFunction>(module, "Function")
      .def("__init__",
           [](FlatFunction* self, std::string name, const std::vector<std::string>& names,
              nb::handle nodes, std::vector<std::size_t> results) {
             new (self) FlatFunction(
                 std::make_shared<GraphFunction>(std::move(name), names, nodes, std::move(results)),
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

void bind_graph(nb::module_& parent) {
  nb::module_ module = parent.def_submodule("graph");
  module.def("infer", infer);
  bind_function(module);
  module.attr("max_nodes") = detail::max_graph_nodes;
}

}  // namespace tilery::python
