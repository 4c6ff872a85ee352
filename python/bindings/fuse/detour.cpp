#include "bindings/fuse/detour.hpp"

#include "bindings/arrays/library.hpp"

namespace tilery::python {
namespace {

nb::handle traced_type;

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
    return holds(is_autocasting_) || holds(mode_count_) || holds(is_tracing_);
  }

 private:
  static bool holds(nb::handle query) {
    return PyObject_IsTrue(checked(PyObject_CallNoArgs(query.ptr())).ptr()) != 0;
  }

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
  if (has_type(object, traced_type)) return true;
  if (framework_of(object) != Framework::torch) return false;
  any_tensor = true;
  return torch_state().watches(object);
}

}  // namespace

void set_traced_type(nb::handle type) { traced_type = type.inc_ref(); }

bool needs_detour(const nb::args& objects) {
  bool any_tensor = false;
  for (const nb::handle object : objects) {
    if (PyList_Check(object.ptr()) || PyTuple_Check(object.ptr())) {
      for (const nb::handle item : object) {
        if (is_special(item, any_tensor)) return true;
      }
    } else if (is_special(object, any_tensor)) {
      return true;
    }
  }
  return any_tensor && torch_state().watches_everything();
}

}  // namespace tilery::python
