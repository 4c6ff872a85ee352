// The text of an array as the tile language's own view, for the kernels that take those.
#pragma once

#include <numeric>
#include <string>

#include "cuda/arithmetic.hpp"
#include "cuda/parameters.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {

/// It promises what alignment the array has, up to 16 bytes.
inline std::string plain_view(const std::string& name, const StridedArray& array,
                              Parameters& parameters) {
  const int last = array.shape.size() - 1;
  const bool is_dense = array.strides[last] == 1;
  std::int64_t alignment = is_dense ? array.start_alignment() / size_of(array.dtype) : 1;
  std::vector<std::string> extents;
  std::vector<std::string> strides;
  for (int axis = 0; axis <= last; ++axis) {
    extents.push_back(parameters.integer(join(name, "_extent", axis), array.shape[axis]));
    strides.push_back(axis == last && is_dense
                          ? "Int<1>{}"
                          : parameters.integer(join(name, "_stride", axis), array.strides[axis]));
    if (axis < last) alignment = std::gcd(alignment, array.strides[axis]);
  }
  return join("promised<", alignment, ", ", std::gcd(alignment, array.shape[last]), ">(",
              parameters.pointer(name, stored_type(array.dtype), array),
              ", make_layout(tilery::make_tuple(", comma_separated(extents),
              "), tilery::make_tuple(", comma_separated(strides), ")))");
}

}  // namespace tilery::detail::emitter
