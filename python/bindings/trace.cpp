// The submodule tilery._core.trace: what `fuse` needs to decide at each call, at C++'s speed.
#include "bindings/arrays/library.hpp"
#include "bindings/bind.hpp"
#include "bindings/trace/contents.hpp"
#include "bindings/trace/fast_path.hpp"
#include "bindings/trace/slow_path.hpp"

namespace tilery::python {

void bind_trace(nb::module_& parent) {
  nb::module_ module = parent.def_submodule("trace");
  module.def("set_tracing", set_tracing);
  module.def("set_scan_hooks", set_scan_hooks);
  module.def("needs_slow_path", [](const nb::list& objects) {
    return needs_slow_path(items_of(objects), nb::none());
  });
  module.def("scan", scan);
  module.def("guards_hold", guards_hold);
  module.def("arguments_for", arguments_for);
  module.def("overlaps", overlaps);
  module.def("fast_path", fast_path, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "is_array", [](nb::handle x) { return framework_of(x) != Framework::none && !is_traced(x); },
      nb::arg().none());
  nb::class_<Contents>(module, "Contents")
      .def(nb::init<const nb::list&>())
      .def("unchanged", &Contents::unchanged)
      .def("objects", &Contents::objects);
}

}  // namespace tilery::python
