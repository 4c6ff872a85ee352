// The nodes that Python's graph builder makes, and a Function that is a list of them.
//
// A node applies an operator of the table, or a primitive. It names its operands by their positions
// in the list, and its attributes are the arguments that are fixed when the graph is built.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <variant>
#include <vector>

#include "ops/operator.hpp"

namespace tilery::python {

namespace nb = nanobind;

/// What a node can be besides an operator. Each comment lists the node's attributes.
enum class Primitive : std::uint8_t {
  input,         ///< The position of the argument.
  result,        ///< Which result of its operand it is. An operator's own node is result 0.
  reshape,       ///< The extents, of which one may be -1.
  permute,       ///< The axes.
  broadcast_to,  ///< The extents.
  slice,         ///< The axis, start, stop and step, read as Python reads them.
  contiguous,    ///< None. Each result that is computed from this node is row-major.
  detach,        ///< None. No gradient passes.
  vjp,           ///< None. The cotangent of operand 0, if operand 1 has the cotangent operand 2.
  gate,          ///< None. The gradient passes only where the second operand is true.
};

class GraphNode {
 public:
  /// Reads a tilery._graph.graph.Node.
  explicit GraphNode(nb::handle node);

  /// The position of the argument that this node stands for, if it stands for one.
  [[nodiscard]] std::optional<std::size_t> argument() const;
  /// `earlier` has the answer for each earlier node.
  [[nodiscard]] bool is_row_major(const std::vector<bool>& earlier) const;
  /// If it stands for a later result of an operator: the operator's node, and which result.
  [[nodiscard]] std::optional<std::pair<std::size_t, std::size_t>> later_result() const;
  /// The results of any other node. `earlier` has the value of each earlier one.
  [[nodiscard]] std::vector<Expr> evaluate(std::span<const Expr> earlier) const;

 private:
  using Attribute = std::variant<std::monostate, detail::Fixed, Dims, std::string>;

  [[nodiscard]] std::vector<Expr> apply_operator(std::span<const Expr> earlier) const;
  [[nodiscard]] Expr apply_primitive(std::span<const Expr> earlier) const;

  const detail::Operator* operator_ = nullptr;
  std::optional<Primitive> primitive_;
  std::vector<std::optional<std::size_t>> operands_;
  std::vector<Attribute> attributes_;  ///< An operator's.
  Dims integers_;                      ///< A primitive's attributes.
};

/// It holds no Python object, so it can be traced without the GIL.
class GraphFunction final : public detail::Function {
 public:
  /// `names` has the name of each argument.
  GraphFunction(std::string name, std::vector<std::string> names, nb::handle nodes,
                std::vector<std::size_t> results);

  [[nodiscard]] std::vector<Expr> trace(std::span<const detail::Argument> arguments) const override;
  [[nodiscard]] std::string argument_name(std::size_t index, std::size_t /*count*/) const override {
    return names_.at(index);
  }
  [[nodiscard]] bool is_row_major(std::size_t result) const override {
    return result < results_.size() && row_major_.at(results_[result]);
  }

 private:
  std::vector<std::string> names_;
  std::vector<GraphNode> nodes_;
  std::vector<std::size_t> results_;
  std::vector<bool> row_major_;  ///< For each node.
};

/// A Python float, int or bool, of exactly that type.
std::optional<Scalar> plain_number(nb::handle object);

Dims dims_of(nb::handle sequence);

/// The leaf for an argument of a tilery._graph.graph.ValueType.
Expr leaf_of(nb::handle type, std::int64_t trace, int position);

}  // namespace tilery::python
