// The entry point of the extension tilery._core.
#include "bindings/bind.hpp"

NB_MODULE(_core, module) {
  using namespace tilery::python;
  bind_errors(module);
  bind_dlpack(module);
  bind_kernel(module);
  bind_runtime(module);
  bind_operators(module);
  bind_layout(module);
  bind_graph(module);
  bind_trace(module);
}
