// ty::view of a Tensor, which is how a tensor reaches `launch`.
#pragma once

#include <string>
#include <utility>

#include <tilery/tensor.hpp>
#include <tilery/tile/view.hpp>

namespace tilery {

/// Throws unless the tensor holds T and has `Rank` axes. The view does not keep it alive.
template <detail::TensorElement T, int Rank>
auto view(const Tensor& tensor) {
  static_assert(Rank > 0, "a view has at least one axis: reshape the tensor to {1}");
  if (tensor.rank() != Rank) {
    throw Error(Error::Kind::value, "view: the rank must be " + std::to_string(Rank) +
                                        ", but the shape is " + to_string(tensor.shape()));
  }
  return [&]<int... Axes>(std::integer_sequence<int, Axes...>) {
    return view(tensor.data<T>(), make_layout(tilery::make_tuple(tensor.shape()[Axes]...),
                                              tilery::make_tuple(tensor.strides()[Axes]...)));
  }(std::make_integer_sequence<int, Rank>{});
}

}  // namespace tilery
