// Where a value lies in memory.
#pragma once

#include <cstdint>

#include <tilery/dims.hpp>
#include <tilery/dtype.hpp>

namespace tilery::detail {

/// All that a plan depends on in an array that it reads or writes.
struct ArrayType {
  DType dtype = DType::float32;
  Dims shape = {};
  Dims strides = {};
  int alignment = 16;  ///< Bytes, 16 at most, that divide the address of the element at index zero.
};

/// A call's buffers are its arguments, then its outputs, then its temporaries.
struct Placement {
  int buffer = 0;
  DType dtype = DType::float32;
  Dims strides = {};
  std::int64_t offset = 0;
};

}  // namespace tilery::detail
