#include "bindings/fuse/detour.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <optional>

#include "bindings/arrays/library.hpp"

namespace tilery::python {
namespace {

nb::handle traced_type;

using DispatchKeys = std::array<std::uint64_t, 2>;

/// The keys that this thread adds to and takes from each of torch's calls, or null if this torch
/// keeps them elsewhere. Autocast, dispatch modes and tracing all work by changing them, so while
/// they stay the same, three slow questions need not be asked again.
const DispatchKeys* dispatch_keys() {
  thread_local const auto* const keys = [] {
    void* library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return static_cast<const DispatchKeys*>(nullptr);
    const void* found = dlsym(library, "_ZN3c104impl26raw_local_dispatch_key_setE");
    dlclose(library);
    return static_cast<const DispatchKeys*>(found);
  }();
  return keys;
}

class TorchState {
 public:
  [[nodiscard]] bool watches(nb::handle tensor) const {
    if (checked(PyObject_GetAttr(tensor.ptr(), requires_grad_.ptr())).is(Py_True) &&
        holds(is_grad_enabled_)) {
      return true;
    }
    return !tensor.type().is(tensor_type_) &&
           !tensor.type().attr(dispatch_).is(tensor_type_.attr(dispatch_));
  }

  [[nodiscard]] bool watches_everything() const {
    const DispatchKeys* keys = dispatch_keys();
    if (keys != nullptr && *keys == quiet_keys_) return false;
    if (holds(is_autocasting_) || holds(mode_count_) || holds(is_tracing_)) return true;
    if (keys != nullptr) quiet_keys_ = *keys;
    return false;
  }

 private:
  static bool holds(nb::handle query) {
    return PyObject_IsTrue(checked(PyObject_CallNoArgs(query.ptr())).ptr()) != 0;
  }

  mutable std::optional<DispatchKeys> quiet_keys_;
  nb::handle native_ = loaded_attribute("torch", "_C");
  nb::handle tensor_type_ = loaded_attribute("torch", "Tensor");
  nb::handle is_grad_enabled_ = forever(native_.attr("is_grad_enabled"));
  nb::handle is_autocasting_ = forever(native_.attr("_is_any_autocast_enabled"));
  nb::handle mode_count_ = forever(native_.attr("_len_torch_dispatch_stack"));
  nb::handle is_tracing_ = forever(native_.attr("_is_tracing"));
  nb::handle requires_grad_ = PyUnicode_InternFromString("requires_grad");
  nb::handle dispatch_ = PyUnicode_InternFromString("__torch_dispatch__");
};

const TorchState& torch_state() {
  static const TorchState* state = nullptr;
  if (state == nullptr) state = new TorchState;
  return *state;
}

bool is_special(nb::handle object, bool& any_tensor) {
  if (is_traced(object)) return true;
  if (framework_of(object) != Framework::torch) return false;
  any_tensor = true;
  return torch_state().watches(object);
}

}  // namespace

void set_traced_type(nb::handle type) { traced_type = type.inc_ref(); }

bool is_traced(nb::handle object) { return has_type(object, traced_type); }

bool needs_detour(std::span<PyObject* const> objects, nb::handle out) {
  bool any_tensor = false;
  const auto is_or_holds_special = [&](PyObject* object) {
    if (!PyList_Check(object) && !PyTuple_Check(object)) return is_special(object, any_tensor);
    for (const nb::handle item : nb::handle(object)) {
      if (is_special(item, any_tensor)) return true;
    }
    return false;
  };
  return std::ranges::any_of(objects, is_or_holds_special) || is_or_holds_special(out.ptr()) ||
         (any_tensor && torch_state().watches_everything());
}

}  // namespace tilery::python
