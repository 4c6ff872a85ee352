// An aligned copy of an array whose address is no multiple of its elements' size, as the weights in
// a mapped safetensors file may be. No kernel can load such elements, but any can load their bytes.
#pragma once

#include <tilery/tensor.hpp>

namespace tilery::python {

/// Making one and `write_back` each queue a copy on the stream, and need the GIL.
class Realigned {
 public:
  Realigned(const char* data, const Dims& shape, const Dims& strides, DType dtype, Device device,
            Stream stream);

  /// The copy has no gaps, but its axes keep their order in memory, and are broadcast as they were.
  [[nodiscard]] const Tensor& view() const { return view_; }
  /// Owns what `view` sees, and may be dropped once the work on it is queued on the stream.
  [[nodiscard]] const Tensor& memory() const { return copy_bytes_; }

  void write_back() const;

 private:
  // Each of these two has the first byte of every distinct element.
  Tensor original_bytes_;
  Tensor copy_bytes_;
  Tensor view_;
  Stream stream_;
};

}  // namespace tilery::python
