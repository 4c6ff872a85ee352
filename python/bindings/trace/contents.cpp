#include "bindings/trace/contents.hpp"

#include <algorithm>

namespace tilery::python {
namespace {

/// Calls f with each object that `container` refers to and then with null, until f returns false.
template <class F>
bool all_referents(PyObject* container, F& f) {
  if (PyDict_Check(container)) {
    // The garbage collector's walk skips keys that are strings.
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(container, &position, &key, &value) != 0;) {
      if (!f(key) || !f(value)) return false;
    }
  }
  const auto visit = [](PyObject* x, void* own) { return (*static_cast<F*>(own))(x) ? 0 : 1; };
  const bool has_more = PyObject_IS_GC(container) != 0 && !PyDict_CheckExact(container);
  return (!has_more || Py_TYPE(container)->tp_traverse(container, visit, &f) == 0) && f(nullptr);
}

}  // namespace

Contents::Contents(const nb::list& containers) {
  auto remember = [&](PyObject* referent) {
    referents_.push_back(referent);
    return true;
  };
  for (const nb::handle container : containers) {
    all_referents(containers_.emplace_back(container.ptr()), remember);
  }
}

bool Contents::unchanged() const {
  auto is_next = [next = referents_.begin()](PyObject* x) mutable { return x == *next++; };
  return std::ranges::all_of(containers_, [&](PyObject* x) { return all_referents(x, is_next); });
}

nb::list Contents::objects() const {
  nb::list all;
  for (PyObject* container : containers_) all.append(nb::handle(container));
  for (PyObject* referent : referents_) {
    if (referent != nullptr) all.append(nb::handle(referent));
  }
  return all;
}

}  // namespace tilery::python
