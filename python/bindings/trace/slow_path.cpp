#include "bindings/trace/slow_path.hpp"

#include <algorithm>

#include "bindings/arrays/library.hpp"

namespace tilery::python {
namespace {

nb::handle traced_type;
nb::handle active_trace;

/// A function of torch's that takes no arguments. Every call on tensors asks several, so the C
/// function behind it is called directly.
class Query {
 public:
  explicit Query(const char* name)
      : function_(forever(loaded_attribute("torch", "_C").attr(name))) {
    PyObject* const raw = function_.ptr();
    if (!PyCFunction_Check(raw) || PyCFunction_GET_FLAGS(raw) != METH_NOARGS) return;
    direct_ = PyCFunction_GET_FUNCTION(raw);
    module_ = PyCFunction_GET_SELF(raw);
  }

  [[nodiscard]] bool holds() const {
    const nb::object answer = checked(direct_ != nullptr ? direct_(module_, nullptr)
                                                         : PyObject_CallNoArgs(function_.ptr()));
    return !answer.is(Py_False) && PyObject_IsTrue(answer.ptr()) != 0;
  }

 private:
  nb::handle function_;
  PyCFunction direct_ = nullptr;
  PyObject* module_ = nullptr;
};

class TorchState {
 public:
  [[nodiscard]] bool watches(nb::handle tensor) const {
    if (checked(PyObject_GetAttr(tensor.ptr(), requires_grad_.ptr())).is(Py_True) &&
        is_grad_enabled_.holds()) {
      return true;
    }
    return !tensor.type().is(tensor_type_) &&
           !tensor.type().attr(dispatch_).is(tensor_type_.attr(dispatch_));
  }

  [[nodiscard]] bool watches_everything() const {
    return is_autocasting_.holds() || mode_count_.holds() || is_tracing_.holds();
  }

 private:
  nb::handle tensor_type_ = loaded_attribute("torch", "Tensor");
  Query is_grad_enabled_{"is_grad_enabled"};
  Query is_autocasting_{"_is_any_autocast_enabled"};
  Query mode_count_{"_len_torch_dispatch_stack"};
  Query is_tracing_{"_is_tracing"};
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

bool is_inside_fused_function() {
  PyObject* trace = nullptr;
  if (PyContextVar_Get(active_trace.ptr(), Py_None, &trace) != 0) throw nb::python_error();
  return !nb::steal(trace).is_none();
}

}  // namespace

void set_tracing(nb::handle traced, nb::handle active) {
  traced_type = traced.inc_ref();
  active_trace = active.inc_ref();
}

bool is_traced(nb::handle object) { return has_type(object, traced_type); }

bool needs_slow_path(std::span<PyObject* const> objects, nb::handle out) {
  if (is_inside_fused_function()) return true;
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
