// Lets a plan launch a Python Kernel, with no GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <tilery/plan.hpp>

namespace tilery::python {

/// `ways` is what Kernel._ways returns.
Replacement to_replacement(const nanobind::list& ways);

}  // namespace tilery::python
