// How the operators that sum products read their arguments, and show those that do not match.
#pragma once

#include "graph/expr.hpp"
#include "graph/family.hpp"
#include "ops/operator.hpp"

namespace tilery::detail::graph {

inline const Expr& given(const OperatorCall& call, std::size_t index) {
  return *std::get<const Expr*>(call.arguments[index]);
}

/// "weight float32 (3, 4)", say.
inline std::string shown(const OperatorCall& call, std::size_t index) {
  const Expr& x = given(call, index);
  return join(call.parameters[index].name, " ", x.dtype(), " ", x.shape());
}

/// Shows arguments `first` and `second` if they break the rule.
inline void require(bool holds, const OperatorCall& call, std::size_t first, std::size_t second,
                    std::string_view rule, Error::Kind kind = Error::Kind::value) {
  if (!holds) throw_error(kind, rule, ", got ", shown(call, first), " and ", shown(call, second));
}

/// Of the first `count` arguments, but for absent ones.
inline void require_one_dtype(const OperatorCall& call, std::size_t count) {
  for (std::size_t index = 1; index < count; ++index) {
    require(!call[index] || given(call, index).dtype() == call.dtype, call, 0, index,
            "the dtypes must be the same", Error::Kind::type);
  }
}

inline Term operand(const OperatorCall& call, std::size_t index) {
  return as_operand(call[index], call.dtype);
}

inline bool flag(const OperatorCall& call, std::size_t index) {
  return call.fixed(index).real() != 0;
}

}  // namespace tilery::detail::graph
