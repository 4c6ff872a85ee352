// The parts of the extension tilery._core: each is defined in the file of its name.
#pragma once

#include <nanobind/nanobind.h>

namespace tilery::python {

namespace nb = nanobind;

void bind_errors(nb::module_& module);

}  // namespace tilery::python
