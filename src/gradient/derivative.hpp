// Derivative: the two functions that train through a third, for arguments of given shapes.
//
//   forward(arguments...)              gives the function's results, then the values that it saves
//   backward(reads..., cotangents...)  gives the gradient of each argument in `reached`
//
// There is a cotangent for each of the function's results, and any may be absent.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/function.hpp"

namespace tilery::detail {

struct Derivative {
  std::shared_ptr<const Function> forward;
  std::shared_ptr<const Function> backward;
  std::vector<int> reads;    ///< Positions in the arguments followed by all that `forward` gives.
  std::vector<int> reached;  ///< Those of the wanted arguments that some result varies with.
  std::vector<bool> varies;  ///< For each result, whether it does with any.
};

/// `leaves` are as Function::trace takes them, each in its own slot. With `arguments_only`,
/// `backward` reads nothing that `forward` gives, so the function itself can run in its place.
Derivative differentiate(const std::shared_ptr<const Function>& function,
                         std::span<const Argument> leaves, std::span<const int> wanted,
                         bool arguments_only);

}  // namespace tilery::detail
