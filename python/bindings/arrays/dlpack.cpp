// Arrays of any library that speaks DLPack. What differs between such libraries is in
// tilery/_foreign.py.
#include "bindings/arrays/dlpack.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <bit>
#include <span>

#include "bindings/arrays/realigned.hpp"
#include "bindings/bind.hpp"

namespace tilery::python {
namespace {

template <class Managed>
const Managed* contents(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::capsule_name) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::capsule_name));
}

/// A result in memory of our own, for a library that has no way to allocate one for us to write.
struct Exported {
  Tensor tensor;

  [[nodiscard]] std::int32_t device_type() const {
    return tensor.device().is_cpu() ? dl::cpu : dl::cuda;
  }

  template <class Managed>
  [[nodiscard]] nb::object capsule(Managed managed) const {
    auto* held = new Tensor(tensor);
    managed.dl_tensor = {held->data(),
                         device_type(),
                         held->device().index(),
                         held->rank(),
                         dl::types[static_cast<int>(held->dtype())],
                         held->shape().data(),
                         held->strides().data(),
                         0};
    managed.manager_ctx = held;
    managed.deleter = [](Managed* self) {
      delete static_cast<Tensor*>(self->manager_ctx);
      delete self;
    };
    // A consumer renames the capsule when it takes over the duty of calling the deleter.
    return checked(PyCapsule_New(new Managed(managed), Managed::capsule_name, [](PyObject* self) {
      if (const auto* unused = contents<Managed>(self))
        unused->deleter(const_cast<Managed*>(unused));
    }));
  }
};

class DlpackLibrary final : public Library {
 public:
  Tensor read(nb::handle array, const ArrayUse& use) const override {
    // The capsule is kept rather than consumed: its own destructor then releases the array.
    const nb::object capsule = use.kept.emplace_back(foreign("export")(array));
    const auto* versioned = contents<dl::Versioned>(capsule);
    const auto* unversioned = contents<dl::Unversioned>(capsule);
    if (versioned != nullptr ? versioned->version.major != 1 : unversioned == nullptr) {
      use.refuse(Error::Kind::type, "did not give a DLPack 1.x capsule");
    }
    // A capsule with no version cannot say whether its array is immutable.
    if (versioned == nullptr || (versioned->flags & (dl::read_only | dl::copied)) != 0 ||
        nb::cast<bool>(foreign("is_immutable")(array))) {
      use.forbid_writing("read-only");
    }
    return from_dlpack(versioned != nullptr ? versioned->dl_tensor : unversioned->dl_tensor, array,
                       *this, use);
  }

  Array empty(nb::handle like, const Dims& shape, const Dims& strides, DType dtype,
              Device device) const override {
    if (!is_stream_ordered(like)) {
      Tensor tensor = Tensor::empty(shape, dtype, device).as_strided(shape, strides);
      return {nb::cast(Exported{tensor}), tensor};
    }
    nb::object array = foreign("empty")(like, to_tuple(shape), to_tuple(strides, size_of(dtype)),
                                        std::string(name_of(dtype)));
    const auto address = nb::cast<std::uintptr_t>(array.attr("data").attr("ptr"));
    return {array,
            Tensor::from_pointer(reinterpret_cast<void*>(address), shape, strides, dtype, device)};
  }

  Stream current_stream(nb::handle like, Device /*device*/) const override {
    return reinterpret_cast<Stream>(nb::cast<std::uintptr_t>(foreign("current_stream")(like)));
  }

  nb::object deliver(nb::handle like, Array&& result) const override {
    if (result.given || !nb::isinstance<Exported>(result.object)) return std::move(result.object);
    return foreign("adopt")(like, result.object);
  }
};

/// CuPy 14.2 divides strides in bytes by an unsigned size, and so gives 2^62 - 1 for a float32
/// array's -1. Multiplying wraps such a stride back to its bytes, and leaves a right one as it is.
Dims strides_of(const dl::View& view, const Dims& shape, DType dtype) {
  if (view.strides == nullptr) return row_major_strides(shape);
  const int shift = std::countr_zero(static_cast<unsigned>(size_of(dtype)));
  Dims strides;
  for (int axis = 0; axis < view.ndim; ++axis) {
    strides.push_back((view.strides[axis] << shift) >> shift);
  }
  return strides;
}

}  // namespace

Tensor from_dlpack(const dl::View& view, nb::handle array, const Library& library,
                   const ArrayUse& use) {
  const auto* type = std::ranges::find(dl::types, view.dtype);
  if (type == std::end(dl::types)) {
    use.refuse_dtype(nb::str(nb::getattr(array, "dtype", nb::str("?"))).c_str());
  }
  const bool on_gpu = view.device_type == dl::cuda || view.device_type == dl::cuda_managed;
  if (!on_gpu && view.device_type != dl::cpu && view.device_type != dl::cuda_host) {
    use.refuse(Error::Kind::value,
               "must be on the CPU or a CUDA GPU, but has the DLPack device type ",
               view.device_type);
  }
  use.require_rank(view.ndim);
  const Dims shape = std::span(view.shape, static_cast<std::size_t>(view.ndim));
  const auto is_empty = [&] { return std::ranges::find(shape, 0) != shape.end(); };
  if (view.data == nullptr && !is_empty()) {
    use.refuse(Error::Kind::type, "has no memory of its own");
  }
  const char* data =
      view.data != nullptr ? static_cast<char*>(view.data) + view.byte_offset : nullptr;
  const auto dtype = static_cast<DType>(type - dl::types);
  const Device device = on_gpu ? Device::cuda(view.device_id) : Device::cpu();
  const Dims strides = strides_of(view, shape, dtype);
  if ((reinterpret_cast<std::intptr_t>(data) & (size_of(dtype) - 1)) == 0 || is_empty()) {
    return Tensor::from_pointer(data, shape, strides, dtype, device);
  }
  const Realigned copy(data, shape, strides, dtype, device,
                       on_gpu ? library.current_stream(array, device) : nullptr);
  use.kept.push_back(nb::cast(Exported{copy.memory()}));
  use.copied("misaligned", [copy] { copy.write_back(); });
  return copy.view();
}

bool is_dlpack_array(nb::handle object) { return nb::hasattr(object.type(), "__dlpack__"); }

bool is_stream_ordered(nb::handle dlpack_array) {
  return nb::cast<bool>(foreign("is_stream_ordered")(dlpack_array));
}

const Library& dlpack_library() {
  static const DlpackLibrary library;
  return library;
}

void bind_dlpack(nb::module_& module) {
  // The work is complete before anyone sees the object, so the consumer's stream does not matter.
  nb::class_<Exported>(module, "Exported")
      .def("__dlpack__",
           [](const Exported& self, const nb::kwargs& options) {
             const nb::object version = options.attr("get")("max_version");
             if (version.is_none() || nb::cast<int>(version[0]) < 1) {
               return self.capsule(dl::Unversioned{});
             }
             dl::Versioned managed = {};
             managed.version = {1, 1};
             return self.capsule(managed);
           })
      .def("__dlpack_device__", [](const Exported& self) {
        return nb::make_tuple(self.device_type(), self.tensor.device().index());
      });
}

}  // namespace tilery::python
