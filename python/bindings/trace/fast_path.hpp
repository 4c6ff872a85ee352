// Repeats a call of a fused function from its recording, without running the function again.
//
// `fast_path` is `scan`, a look-up, `arguments_for` and a launch. A call that PyTorch must see
// takes the same steps from Python, one at a time. tilery/_trace/recording.py defines a recording.
#pragma once

#include <nanobind/nanobind.h>

namespace tilery::python {

namespace nb = nanobind;

/// Both are Python functions of one object, for the objects that `scan` does not know itself.
/// `is_sequence` says whether to look inside a subclass of tuple or list. `describe` gives a
/// hashable value that holds all that a function can learn of the object, or else None.
void set_scan_hooks(nb::handle is_sequence, nb::handle describe);

/// The leaves of the arguments, and a key that is equal for calls that a function cannot tell apart
/// without reading arrays or floats. The key is None if an argument may hide anything. It holds the
/// addresses of the leaves' types, so whoever keeps it must keep those alive.
nb::tuple scan(const nb::tuple& arguments, const nb::dict& options);

/// Whether each of a list of guards still holds. tilery/_trace/guards.py defines a guard.
bool guards_hold(nb::handle guards);

/// The arguments of the recording's graph, or None if the recording does not serve these leaves.
nb::object arguments_for(nb::handle recording, const nb::list& leaves);

/// Whether a write to an element of `array` might change another of its own, or one of `others`.
/// The array itself may be among those once.
bool overlaps(nb::handle array, const nb::list& others);

/// The call's results, or NotImplemented if it must take the slow path.
nb::object fast_path(const nb::dict& recordings, const nb::tuple& arguments,
                     const nb::dict& options, nb::handle out);

}  // namespace tilery::python
