// What Exchange needs from each array library.
#pragma once

#include <functional>
#include <memory_resource>
#include <vector>

#include "bindings/exchange.hpp"
#include "runtime/message.hpp"

namespace tilery::python {

/// How a call uses one of its arrays.
struct ArrayUse {
  const char* function;
  const char* name;
  bool written;
  std::vector<nb::object>& kept;  ///< Whatever the view needs besides the array itself.
  bool unwatched = false;         ///< See Purpose.
  /// What the array is, such as "read-only", if a write to the view would not do for it.
  mutable const char* unwritable = nullptr;
  /// Set if the view is of a copy, and `written`: it brings the array up to date.
  mutable std::function<void()> write_back = nullptr;

  [[noreturn]] void refuse(Error::Kind kind, const auto&... parts) const {
    detail::throw_error(kind, function, ": ", name, " ", parts...);
  }
  [[noreturn]] void refuse_dtype(std::string_view dtype) const {
    refuse(Error::Kind::type, "has the dtype ", dtype, ", which is not supported");
  }
  void forbid_writing(const char* reason) const {
    unwritable = reason;
    if (written) refuse(Error::Kind::value, "must be writable, but is ", reason);
  }
  /// Says that no strides describe the array, so that the view is of a copy.
  void copied(const char* reason, auto copy_back) const {
    unwritable = reason;
    if (written) write_back = std::move(copy_back);
  }
  [[noreturn]] void refuse_subclass(nb::handle array, const char* method, const char* plain) const {
    refuse(Error::Kind::type, "is a ", nb::inst_name(array).c_str(), ", a subclass whose own ",
           method, " would be ignored: pass ", plain, " if its values are all that matters");
  }
  void require_rank(int rank) const {
    if (rank > max_rank) refuse(Error::Kind::value, "has ", rank, " axes; the limit is ", max_rank);
  }
};

class Library {
 public:
  virtual Tensor read(nb::handle array, const ArrayUse& use) const = 0;
  /// Appends words that tell a trace all that it may learn of the array, if they are quick to find.
  virtual bool describe(nb::handle /*array*/, std::pmr::vector<std::int64_t>& /*words*/) const {
    return false;
  }
  /// `like` is one of the library's arrays, on `device`.
  virtual Array empty(nb::handle like, const Dims& shape, const Dims& strides, DType dtype,
                      Device device) const = 0;
  virtual Stream current_stream(nb::handle /*like*/, Device /*device*/) const { return nullptr; }
  virtual nb::object deliver(nb::handle /*like*/, Array&& result) const {
    return std::move(result.object);
  }

 protected:
  ~Library() = default;
};

// Each recognises its arrays without importing anything, and is asked for only after it has.
bool is_numpy_array(nb::handle object);
bool is_torch_tensor(nb::handle object);
bool is_dlpack_array(nb::handle object);
const Library& numpy_library();
const Library& torch_library();
const Library& dlpack_library();
const Library& library_of(Framework framework);

/// Whether the library frees and reuses GPU memory in the order of its current stream. If not, a
/// call must wait for its work before it lets go of the arrays.
bool is_stream_ordered(nb::handle dlpack_array);

/// Whether a dispatch mode or a tracer is waiting to see what this thread does to tensors.
bool is_torch_intercepting();

/// Tells autograd, and whoever else compares versions, that these tensors were written.
void mark_written(nb::handle tensors);

/// Throws if the imported module of that name is older than tilery needs.
inline void require_version(const char* module) {
  nb::module_::import_("tilery._versions").attr("require")(module);
}

/// A function of tilery/_foreign.py.
inline nb::object foreign(const char* name) {
  return nb::module_::import_("tilery._foreign").attr(name);
}

inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline nb::object to_tuple(const Dims& dims, std::int64_t scale = 1) {
  nb::object tuple = checked(PyTuple_New(dims.size()));
  for (int i = 0; i < dims.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, checked(PyLong_FromLong(dims[i] * scale)).release().ptr());
  }
  return tuple;
}

/// For objects that are looked up once and kept for the life of the process.
inline nb::handle forever(nb::object object) { return object.release(); }

/// `module.name`, or a null handle if nobody has imported that module yet.
inline nb::handle loaded_attribute(const char* module, const char* name) {
  PyObject* found = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  return found != nullptr && nb::hasattr(found, name) ? forever(nb::getattr(found, name))
                                                      : nb::handle();
}

inline bool has_type(nb::handle object, nb::handle type) {
  return type.is_valid() &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
}

}  // namespace tilery::python
