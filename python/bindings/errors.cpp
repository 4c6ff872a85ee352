// Turns ty::Error into the Python exception for its kind.
#include <exception>

#include <tilery/core/error.hpp>

#include "bindings/bind.hpp"

namespace tilery::python {
namespace {

PyObject* exception_for(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::value:
      return PyExc_ValueError;
    case Error::Kind::type:
      return PyExc_TypeError;
    case Error::Kind::memory:
      return PyExc_MemoryError;
    default:
      return PyExc_RuntimeError;
  }
}

}  // namespace

void bind_errors(nb::module_& /*module*/) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      // Through "%s", bytes that are not UTF-8 (in a path or a compiler's log) are replaced.
      PyErr_Format(exception_for(error.kind()), "%s", error.what());
    }
  });
}

}  // namespace tilery::python
