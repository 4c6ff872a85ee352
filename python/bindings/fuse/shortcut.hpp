// Repeats a call of a fused function with no Python in between, where it is nothing but a look-up
// and a launch.
#pragma once

#include <nanobind/nanobind.h>

namespace tilery::python {

namespace nb = nanobind;

/// Bytes that are equal only where `trees.scan` would give equal keys, or None for arguments of a
/// kind that has no shortcut. They hold the addresses of types, which the caller must keep alive.
nb::object shortcut_key(const nb::tuple& arguments, const nb::dict& options);

/// The call's results, or NotImplemented if it must go the long way. `shortcuts` maps such keys to
/// the Shortcuts of tilery/_fuse/fused.py.
nb::object take_shortcut(const nb::dict& shortcuts, const nb::tuple& arguments,
                         const nb::dict& options, nb::handle out);

}  // namespace tilery::python
