// Reads a DLPack view as a Tensor.
#pragma once

#include "bindings/arrays/dlpack_api.hpp"
#include "bindings/arrays/library.hpp"

namespace tilery::python {

/// `array` is what the view came from, and is of `library`.
Tensor from_dlpack(const dl::View& view, nb::handle array, const Library& library,
                   const ArrayUse& use);

}  // namespace tilery::python
