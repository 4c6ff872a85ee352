// Tells whether a call must go through Python, the slow path, before it may reach a kernel.
#pragma once

#include <nanobind/nanobind.h>

#include <span>

namespace tilery::python {

namespace nb = nanobind;

/// `traced` is the base class of tracers, and `active` the context variable that holds the trace
/// of the fused function that is running, if one is.
void set_tracing(nb::handle traced, nb::handle active);

bool is_traced(nb::handle object);

/// True inside a fused function. Otherwise, whether `out` or any of `objects`, or of a list or
/// tuple among them, is a tracer, or a tensor whose use PyTorch must see: for autograd, autocast, a
/// subclass, a dispatch mode or torch.jit.
bool needs_slow_path(std::span<PyObject* const> objects, nb::handle out);

}  // namespace tilery::python
