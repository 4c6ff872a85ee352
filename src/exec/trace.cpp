// From a call to its graph.
#include "exec/trace.hpp"

#include <algorithm>
#include <deque>

#include "graph/expr.hpp"
#include "graph/promotion.hpp"
#include "graph/shortcuts.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "plan/aliasing.hpp"

namespace tilery::detail {
namespace {

[[noreturn]] void refuse(const auto&... parts) { throw_error(Error::Kind::value, parts...); }

Device common_device(const Function& function, std::span<const Argument> arguments,
                     std::span<const Tensor> outs) {
  std::optional<Device> device;
  std::string first;
  const auto meet = [&](const Tensor& tensor, const std::string& name) {
    if (!device) std::tie(device, first) = std::pair(tensor.device(), name);
    if (tensor.device() == *device) return;
    refuse("all arrays must be on one device, got ", first, " on ", *device, " and ", name, " on ",
           tensor.device());
  };
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (const auto* tensor = std::get_if<const Tensor*>(&arguments[index])) {
      meet(**tensor, function.argument_name(index, arguments.size()));
    }
  }
  if (!device) throw_error(Error::Kind::type, "at least one argument must be an array, got none");
  for (const Tensor& out : outs) {
    if (!out.defined()) refuse("out must hold an array for every result or for none");
    meet(out, "out");
  }
  return *device;
}

void check_out(const Tensor& out, const Expr& result) {
  if (out.shape() != result.shape()) {
    refuse("out must have the result's shape ", result.shape(), ", got ", out.shape());
  }
  if (out.dtype() != result.dtype()) {
    throw_error(Error::Kind::type, "out must have the result's dtype ", result.dtype(), ", got ",
                out.dtype());
  }
  if (aliases_itself(out.shape(), out.strides())) {
    refuse("out must not hold one element twice, got shape ", out.shape(), " with strides ",
           out.strides());
  }
}

/// An Expr that was kept from another trace stands for an argument of some other call.
void check_leaves(const Graph& graph, std::span<const Argument> traced) {
  for (const Graph::Vertex& node : graph.nodes) {
    if (node.slot < 0) continue;
    const auto* own =
        node.slot < std::ssize(traced) ? std::get_if<const Expr*>(&traced[node.slot]) : nullptr;
    const Term leaf = own != nullptr ? ExprParts::term(**own) : Term();
    if (!leaf || leaf->trace != node.trace)
      refuse("an Expr is valid only in the call that made it");
  }
}

}  // namespace

TracedCall trace_call(const Function& function, std::span<const Argument> arguments,
                      std::span<const Tensor> outs, const Replacements& kernels) {
  const std::int64_t trace = unique_id();
  std::vector<StridedArray> types(arguments.size());
  std::vector<Argument> traced(arguments.begin(), arguments.end());
  std::vector<bool> is_array(arguments.size());
  std::deque<Expr> leaves;
  for (int slot = 0; slot < std::ssize(arguments); ++slot) {
    if (const auto* tensor = std::get_if<const Tensor*>(&arguments[slot])) {
      is_array[slot] = true;
      const StridedArray& type = types[slot] = type_of(**tensor);
      leaves.push_back(
          ExprParts::make(graph::input(trace, slot, type.shape, type.dtype), type.dtype));
    } else if (const auto* number = std::get_if<Scalar>(&arguments[slot])) {
      const DType dtype = graph::widest(number->kind());
      leaves.push_back(ExprParts::make(graph::number_argument(trace, slot, dtype), dtype, true));
    } else if (std::holds_alternative<const Expr*>(arguments[slot])) {
      throw_error(Error::Kind::type, function.argument_name(slot, arguments.size()),
                  " is an Expr among Tensors");
    } else {
      continue;
    }
    traced[slot] = &leaves.back();
  }
  std::vector<Expr> results = function.trace(traced);
  const Device device = common_device(function, arguments, outs);
  if (!outs.empty() && outs.size() != results.size()) {
    refuse("out must hold ", results.size(), " arrays, got ", outs.size());
  }

  std::vector<Term> terms;
  std::vector<StridedArray> outputs;
  for (Expr& result : results) {
    if (outs.empty()) {
      const bool row_major = function.is_row_major(outputs.size());
      outputs.push_back(
          {result.dtype(), result.shape(), row_major ? row_major_strides(result.shape()) : Dims()});
    } else {
      const Tensor& out = outs[outputs.size()];
      if (function.fills_out()) {
        result =
            ExprParts::make(graph::broadcast(ExprParts::term(result), out.shape()), out.dtype());
      }
      check_out(out, result);
      outputs.push_back(type_of(out));
    }
    terms.push_back(ExprParts::term(result));
  }
  std::vector<std::shared_ptr<const Family>> families;
  Graph::Options options{.checks = device.is_cuda()};
  for (const auto& [name, kernel] : kernels) {
    options.replaced[name] = [family = families.emplace_back(replacement_family(name, kernel))](
                                 const Node& applied) { return replaced(applied, *family); };
  }
  if (kernels.empty()) terms = graph::with_shortcuts(std::move(terms));
  Graph graph(terms, options);
  check_leaves(graph, traced);
  return {device,
          std::move(types),
          std::move(outputs),
          std::move(is_array),
          std::move(families),
          std::move(options),
          std::move(graph)};
}

}  // namespace tilery::detail
