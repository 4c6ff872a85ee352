#include "bindings/arrays/realigned.hpp"

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include <tilery/operators/movement.hpp>

#include "runtime/memory.hpp"

namespace tilery::python {
namespace {

/// Strides with no gaps, in the same order of size as `strides`, and with the same zeros.
Dims compacted(const Dims& shape, const Dims& strides) {
  Dims axes = Dims::filled(shape.size(), 0);
  std::iota(axes.begin(), axes.end(), 0);
  const auto step = [&](std::int64_t axis) { return std::abs(strides[static_cast<int>(axis)]); };
  std::ranges::sort(axes, {}, step);
  Dims compact = Dims::filled(shape.size(), 0);
  std::int64_t elements = 1;
  for (const std::int64_t axis : axes) {
    if (step(axis) == 0) continue;
    compact[static_cast<int>(axis)] = elements;
    elements *= shape[static_cast<int>(axis)];
  }
  return compact;
}

Dims scaled(Dims strides, int size) {
  for (std::int64_t& stride : strides) stride *= size;
  return strides;
}

Dims extended(Dims dims, std::int64_t last) {
  dims.push_back(last);
  return dims;
}

/// Copies `size` bytes from each element of `from` onwards, as one more axis if there is room.
void copy_elements(const Tensor& from, const Tensor& to, int size, Stream stream) {
  const nanobind::gil_scoped_release unlocked;
  const bool has_room = from.rank() < max_rank;
  for (int byte = 0; byte < (has_room ? 1 : size); ++byte) {
    const auto bytes = [&](const Tensor& first) {
      return has_room
                 ? first.as_strided(extended(first.shape(), size), extended(first.strides(), 1))
                 : first.as_strided(first.shape(), first.strides(), byte);
    };
    copy(bytes(from), bytes(to), {.stream = stream});
  }
}

}  // namespace

Realigned::Realigned(const char* data, const Dims& shape, const Dims& strides, DType dtype,
                     Device device, Stream stream)
    : stream_(stream) {
  const int size = size_of(dtype);
  Dims distinct = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 0) distinct[axis] = 1;
  }
  const Dims compact = compacted(shape, strides);
  original_bytes_ =
      Tensor::from_pointer(data, distinct, scaled(strides, size), DType::uint8, device);
  const std::shared_ptr<void> memory = detail::allocate_scratch(
      static_cast<std::size_t>(original_bytes_.size() * size), device, stream);
  copy_bytes_ = Tensor::from_pointer(memory.get(), distinct, scaled(compact, size), DType::uint8,
                                     device, memory);
  view_ = Tensor::from_pointer(memory.get(), shape, compact, dtype, device);
  copy_elements(original_bytes_, copy_bytes_, size, stream);
}

void Realigned::write_back() const {
  copy_elements(copy_bytes_, original_bytes_, size_of(view_.dtype()), stream_);
}

}  // namespace tilery::python
