// The parts of Dims that need not be inline.
#include <tilery/dims.hpp>

#include "runtime/message.hpp"

namespace tilery {

void detail::refuse_rank(std::size_t rank) {
  throw_error(Error::Kind::value, "a tensor has at most ", max_rank, " axes, but got ", rank);
}

std::string to_string(const Dims& dims) {
  std::string text = "(";
  for (int i = 0; i < dims.size(); ++i) text += (i > 0 ? ", " : "") + std::to_string(dims[i]);
  return text + (dims.size() == 1 ? ",)" : ")");
}

Dims row_major_strides(const Dims& shape) {
  Dims strides = shape;
  // Unsigned, so that a shape too large to exist wraps here and is refused by whoever takes it.
  std::uint64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(std::max<std::int64_t>(shape[axis], 1));
  }
  return strides;
}

}  // namespace tilery
