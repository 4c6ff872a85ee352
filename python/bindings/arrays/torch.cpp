// PyTorch's tensors, read through its DLPack function table, with no link to libtorch.
#include <array>
#include <bit>

#include "bindings/arrays/dlpack.hpp"
#include "runtime/memory.hpp"

namespace tilery::python {
namespace {

nb::handle tensor_type;

nb::handle interned(const char* text) {
  return checked(PyUnicode_InternFromString(text)).release();
}

/// Results mostly have one of a few shapes, and finding a tuple again is faster than making it.
class RecentTuples {
 public:
  nb::object of(const Dims& numbers) {
    std::uint64_t hash = 0;
    for (const std::int64_t number : numbers) hash = (hash + number) * 0x9e3779b97f4a7c15;
    auto& [known, tuple] = entries_[hash >> (64 - bits)];
    if (!tuple.is_valid() || known != numbers) {
      tuple = to_tuple(numbers);
      known = numbers;
    }
    return tuple;
  }

 private:
  static constexpr int bits = 4;
  std::array<std::pair<Dims, nb::object>, 1 << bits> entries_;
};

class TorchLibrary final : public Library {
 public:
  TorchLibrary() {
    const nb::object table = tensor_type.attr("__dlpack_c_exchange_api__");
    api_ = static_cast<dl::ExchangeApi*>(PyCapsule_GetPointer(table.ptr(), "dlpack_exchange_api"));
    if (api_ == nullptr) throw nb::python_error();
    while (api_ != nullptr && api_->version.major != 1) api_ = api_->previous;
    if (api_ == nullptr || api_->dltensor_from_py_object_no_sync == nullptr) {
      detail::throw_error(Error::Kind::runtime, "this PyTorch has no DLPack 1.x function table");
    }
    for (std::size_t i = 0; i < dtypes_.size(); ++i) {
      dtypes_[i] = forever(torch_.attr(name_of(static_cast<DType>(i)).data()));
    }
  }

  Tensor read(nb::handle tensor, const ArrayUse& use) const override {
    // The table checks none of these, and would hand over memory that means something else.
    if (!use.unwatched) require_unwatched(tensor, use);
    if (has_own_function(tensor)) {
      use.refuse_subclass(tensor, "__torch_function__", "its as_subclass(torch.Tensor)");
    }
    if (has_tangent(tensor)) {
      use.refuse(Error::Kind::runtime, "has a forward-mode tangent, which would be lost");
    }
    if (checked(PyObject_CallOneArg(is_neg_.ptr(), tensor.ptr())).is(Py_True)) {
      const nb::handle copy = use.kept.emplace_back(tensor.attr("resolve_neg")());
      use.copied("a lazily negated view", [tensor, copy] { tensor.attr("copy_")(copy); });
      tensor = copy;
    }
    dl::View view;
    if (api_->dltensor_from_py_object_no_sync(tensor.ptr(), &view) != 0) {
      const std::string reason = nb::str(nb::python_error().value()).c_str();
      use.refuse(Error::Kind::type,
                 "is not a plain strided tensor in memory: ", reason.substr(0, reason.find('\n')));
    }
    return from_dlpack(view, tensor, *this, use);
  }

  bool describe(nb::handle tensor, std::pmr::vector<std::int64_t>& words) const override {
    dl::View view;
    if (has_own_dispatch(tensor)) return false;
    if (api_->dltensor_from_py_object_no_sync(tensor.ptr(), &view) != 0) {
      PyErr_Clear();
      return false;
    }
    words.push_back(std::bit_cast<std::uint32_t>(view.dtype));
    words.push_back(view.device_type);
    words.push_back(view.device_id);
    words.push_back(view.ndim);
    words.insert(words.end(), view.shape, view.shape + view.ndim);
    if (view.strides != nullptr) words.insert(words.end(), view.strides, view.strides + view.ndim);
    return true;
  }

  Array empty(nb::handle like, const Dims& shape, const Dims& strides, DType dtype,
              Device device) const override {
    nb::object tensor = allocate(like, shapes_.of(shape), strides_.of(strides), dtype, device);
    dl::View view;
    if (api_->dltensor_from_py_object_no_sync(tensor.ptr(), &view) != 0) throw nb::python_error();
    Array array = {std::move(tensor),
                   Tensor::from_pointer(view.data, shape, strides, dtype, device)};
    if (device.is_cpu()) {
      detail::advise_huge_pages(view.data, static_cast<std::size_t>(array.tensor.bytes()));
    }
    return array;
  }

  Stream current_stream(nb::handle /*like*/, Device device) const override {
    void* stream = nullptr;
    if (api_->current_work_stream(dl::cuda, device.index(), &stream) != 0) throw nb::python_error();
    return static_cast<Stream>(stream);
  }

  nb::object deliver(nb::handle /*like*/, Array&& result) const override {
    if (result.given) mark_written(nb::make_tuple(result.object));
    return std::move(result.object);
  }

  void mark_written(nb::handle tensors) const { increment_version_(tensors); }

  [[nodiscard]] bool is_intercepting() const {
    // Asking about pre-dispatch modes is slow, and they come only with a function mode.
    return nb::cast<int>(mode_count_()) > 0 || is_tracing_().is(Py_True) ||
           (has_function_mode_().is(Py_True) &&
            nb::cast<int>(torch_.attr("_ops").attr("_len_torch_dispatch_stack_pre_dispatch")()) >
                0);
  }

 private:
  /// A subclass's own method may call us once it has turned itself off.
  [[nodiscard]] bool has_own_function(nb::handle tensor) const {
    if (tensor.type().is(tensor_type) || tensor.type().is(parameter_type_)) return false;
    const nb::object method = tensor.type().attr("__torch_function__");
    const nb::object inherited = tensor_type.attr("__torch_function__").attr("__func__");
    return !method.is(native_.attr("_disabled_torch_function_impl")) &&
           !nb::getattr(method, "__func__", method).is(inherited) &&
           native_.attr("_is_torch_function_enabled")().is(Py_True);
  }

  [[nodiscard]] bool has_own_dispatch(nb::handle tensor) const {
    return !tensor.type().is(tensor_type) &&
           !tensor.type().attr(dispatch_).is(tensor_type.attr(dispatch_));
  }

  void require_unwatched(nb::handle tensor, const ArrayUse& use) const {
    if (has_own_dispatch(tensor)) {
      use.refuse(Error::Kind::type, "is a ", nb::inst_name(tensor).c_str(),
                 ", a tensor subclass with its own dispatch, which is not supported");
    }
    if (checked(PyObject_GetAttr(tensor.ptr(), requires_grad_.ptr())).is(Py_True) &&
        is_grad_enabled_().is(Py_True)) {
      use.refuse(Error::Kind::runtime,
                 "requires grad, and this call has no gradient: detach it, or call under "
                 "torch.no_grad()");
    }
  }

  [[nodiscard]] bool is_current(Device gpu) const {
    static const bool only_one = cuda_device_count() == 1;
    return only_one ||
           (!current_device_.is_none() && nb::cast<int>(current_device_()) == gpu.index());
  }

  [[nodiscard]] bool has_tangent(nb::handle tensor) const {
    PyObject* level = PyDict_GetItem(PyModule_GetDict(forward_ad_.ptr()), current_level_.ptr());
    if (level != nullptr && PyLong_AsLong(level) < 0) return false;
    return !forward_ad_.attr("unpack_dual")(tensor).attr("tangent").is_none();
  }

  [[nodiscard]] nb::object allocate(nb::handle like, nb::handle shape, nb::handle strides,
                                    DType dtype, Device device) const {
    const nb::handle type = dtypes_[static_cast<std::size_t>(dtype)];
    try {
      // Inductor's allocators skip the dispatcher, but serve only the current device.
      if (device.is_cpu() && !empty_cpu_.is_none()) return empty_cpu_(shape, strides, type);
      if (device.is_cuda() && !empty_cuda_.is_none() && is_current(device)) {
        return empty_cuda_(shape, strides, type);
      }
    } catch (const nb::python_error&) {
      // They lose the type of an error, so let the public function raise it.
    }
    return torch_.attr("empty_strided")(shape, strides, nb::arg("dtype") = type,
                                        nb::arg("device") = like.attr("device"));
  }

  static nb::handle optional(nb::handle owner, const char* name) {
    return forever(nb::getattr(owner, name, nb::none()));
  }

  const dl::ExchangeApi* api_;
  mutable RecentTuples shapes_;
  mutable RecentTuples strides_;
  std::array<nb::handle, std::size(dl::types)> dtypes_;
  nb::handle torch_ = forever(nb::module_::import_("torch"));
  nb::handle native_ = forever(torch_.attr("_C"));
  nb::handle guards_ = optional(optional(native_, "_dynamo"), "guards");
  nb::handle empty_cpu_ = optional(guards_, "_empty_strided_cpu");
  nb::handle empty_cuda_ = optional(guards_, "_empty_strided_cuda");
  nb::handle current_device_ = optional(native_, "_cuda_getDevice");
  nb::handle increment_version_ = forever(native_.attr("_increment_version"));
  nb::handle is_grad_enabled_ = forever(torch_.attr("is_grad_enabled"));
  nb::handle mode_count_ = forever(native_.attr("_len_torch_dispatch_stack"));
  nb::handle is_tracing_ = forever(native_.attr("_is_tracing"));
  nb::handle has_function_mode_ = forever(native_.attr("_is_torch_function_mode_enabled"));
  nb::handle parameter_type_ = forever(torch_.attr("nn").attr("Parameter"));
  nb::handle is_neg_ = forever(tensor_type.attr("is_neg"));
  nb::handle forward_ad_ = forever(torch_.attr("autograd").attr("forward_ad"));
  nb::handle requires_grad_ = interned("requires_grad");
  nb::handle dispatch_ = interned("__torch_dispatch__");
  nb::handle current_level_ = interned("_current_level");
};

const TorchLibrary& instance() {
  // Not a guarded static: the constructor runs Python, so another thread could take the GIL and
  // then wait for the guard.
  static const TorchLibrary* library = nullptr;
  if (library == nullptr) {
    require_version("torch");
    library = new TorchLibrary;
  }
  return *library;
}

}  // namespace

bool is_torch_tensor(nb::handle object) {
  if (!tensor_type.is_valid()) tensor_type = loaded_attribute("torch", "Tensor");
  return has_type(object, tensor_type);
}

const Library& torch_library() { return instance(); }

bool is_torch_intercepting() { return instance().is_intercepting(); }

void mark_written(nb::handle tensors) { instance().mark_written(tensors); }

}  // namespace tilery::python
