// The parts of the extension tilery._core: each is defined in the file of its name.
#pragma once

#include <nanobind/nanobind.h>

namespace tilery::python {

namespace nb = nanobind;

void bind_dlpack(nb::module_& module);
void bind_errors(nb::module_& module);
void bind_layout(nb::module_& parent);
void bind_graph(nb::module_& parent);
void bind_trace(nb::module_& parent);
void bind_operators(nb::module_& module);
void bind_kernel(nb::module_& parent);
void bind_runtime(nb::module_& parent);

}  // namespace tilery::python
