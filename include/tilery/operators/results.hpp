// How an operator with several results is called. It gives a std::array of them.
#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include <tilery/operators/call.hpp>

namespace tilery {

/// As Options, for an operator with two results.
struct PairOptions {
  std::array<Tensor, 2> out = {};
  Stream stream = nullptr;
};

}  // namespace tilery

namespace tilery::detail {

/// As `record`, for all the results.
std::vector<Expr> record_all(const Function& function, std::span<const Argument> arguments,
                             std::span<const Tensor> outs);

/// As `call_operator`. `outs` is all undefined, or has a tensor for each result.
template <OperatorName Name, std::size_t Count, class... T>
std::array<ResultOf<T...>, Count> call_for_results(std::array<Tensor, Count> outs, Stream stream,
                                                   const T&... arguments) {
  static const Function& function = find_operator(Name.text.data());
  const std::array<Argument, sizeof...(T)> list = {to_argument(arguments)...};
  if constexpr (std::is_same_v<ResultOf<T...>, Expr>) {
    return [made = record_all(function, list, outs)]<std::size_t... I>(std::index_sequence<I...>) {
      return std::array{made.at(I)...};
    }(std::make_index_sequence<Count>{});
  } else {
    invoke(function, list, outs, stream);
    return outs;
  }
}

}  // namespace tilery::detail
