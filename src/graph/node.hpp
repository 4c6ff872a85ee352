// Node: one immutable step of an expression. Arithmetic is done in a few wide compute types, and a
// cast node rounds each operator's result to the dtype that the user sees on its ty::Expr.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <tilery/dims.hpp>
#include <tilery/dtype.hpp>
#include <tilery/scalar.hpp>

#include "graph/index_map.hpp"
#include "graph/primitive.hpp"

namespace tilery::detail {

struct Node;

/// A node with all that it depends on.
class Term {
 public:
  Term() = default;
  explicit Term(Node node);
  explicit Term(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  const Node* operator->() const { return node_.get(); }
  const Node& operator*() const { return *node_; }
  explicit operator bool() const { return node_ != nullptr; }
  [[nodiscard]] const std::shared_ptr<const Node>& shared() const { return node_; }

 private:
  std::shared_ptr<const Node> node_;
};

/// Throws if a number breaks an operator's rule.
using NumberCheck = std::function<void(Scalar)>;

/// Another term for an operator's result, which does without `avoided`. See shortcuts.hpp.
struct Shortcut {
  Term result;
  Term avoided;
};

/// The record of one use of a named operator.
struct Application {
  std::string_view name;
  DType dtype = DType::float32;  ///< Of the result.
  std::vector<NumberCheck> checks;
  std::size_t results = 1;  ///< How many the operator gave, of which this is one.
  Shortcut shortcut = {};   ///< Empty for nearly all.
};

class Family;

/// The integers that decide a call's results, apart from its operands: strides, flags and so on.
using Attributes = std::vector<std::int64_t>;

/// A node apart from its operands.
struct Operation {
  enum class Kind : std::uint8_t {
    input,      ///< The array that is argument `slot`.
    scalar,     ///< The number that is argument `slot`, or else `value`. Never compiled in.
    constant,   ///< `value`, from an operator's own formula.
    length,     ///< `value`, which is the length of some row.
    position,   ///< 0, 1, 2 and so on.
    pointwise,  ///< All operands have the node's shape.
    cast,       ///< Through `storage`.
    bitcast,    ///< The bits of the operand's `storage`, read as this node's.
    check,      ///< Operand 0, an index. A GPU reports it if it breaks the IndexRule `attributes`.
    reduce,     ///< Over the axes that have extent 1 here and not in the operand.
    scan,       ///< Along `axis`.
    lookup,     ///< Operand 0 at `map`, moved along `axis` by operand 1. `family` has its VJP.
    view,       ///< Operand 0 at `map`.
    reshape,    ///< In row-major order.
    concat,     ///< Along `axis`.
    applied,    ///< Operand 0. Then come the operator's arguments, and what each check examines.
    gate,       ///< Operand 0, whose gradient passes only where there is an operand 1 that holds.
    call,       ///< Result 0 of a kernel of `family`, with `attributes`.
    result,     ///< Result number `axis` of the call that is its operand.
  };

  [[nodiscard]] bool is_view() const { return kind == Kind::view || kind == Kind::reshape; }

  Kind kind = Kind::constant;
  DType type = DType::float32;     ///< float32, float64, int32, int64 or uint64.
  DType storage = DType::float32;  ///< A dtype that holds every value exactly.
  Dims shape = {};
  std::int64_t trace = 0;  ///< Whose argument `slot` is.
  int slot = -1;
  int axis = 0;
  Pointwise pointwise = Pointwise::add;
  Reduction reduction = Reduction::sum;
  Scalar value = {};
  IndexMap map = {};
  const Family* family = nullptr;
  Attributes attributes = {};
  std::shared_ptr<const Application> application = {};
};

struct Node : Operation {
  explicit Node(Operation operation, std::vector<Term> terms = {})
      : Operation(std::move(operation)), operands(std::move(terms)) {}
  Node(const Node&) = delete;
  Node(Node&&) = default;
  Node& operator=(const Node&) = delete;
  Node& operator=(Node&&) = delete;
  ~Node();

  std::vector<Term> operands;
};

}  // namespace tilery::detail
