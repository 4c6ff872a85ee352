// Tells whether a call must go through Python before it may reach a kernel.
#pragma once

#include <nanobind/nanobind.h>

#include <span>

namespace tilery::python {

namespace nb = nanobind;

/// The base class of the values inside a fused function.
void set_traced_type(nb::handle type);

bool is_traced(nb::handle object);

/// Whether `out` or any of `objects`, or of a list or tuple among them, is such a value, or a
/// tensor that PyTorch must see being used: for autograd, autocast, a subclass, a dispatch mode or
/// a trace.
bool needs_detour(std::span<PyObject* const> objects, nb::handle out);

}  // namespace tilery::python
