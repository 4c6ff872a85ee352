#include "bindings/exchange.hpp"

#include "bindings/arrays/library.hpp"
#include "runtime/gpu.hpp"

namespace tilery::python {

const Library& library_of(Framework framework) {
  switch (framework) {
    case Framework::numpy:
      return numpy_library();
    case Framework::torch:
      return torch_library();
    default:
      return dlpack_library();
  }
}

namespace {

std::string class_of(nb::handle object) { return nb::inst_name(object).c_str(); }

}  // namespace

Framework framework_of(nb::handle object) {
  // The types last seen are held, so that their addresses cannot pass to other types.
  static nb::handle torch_type;
  static nb::handle numpy_type;
  const nb::handle type = object.type();
  if (type.is(torch_type)) return Framework::torch;
  if (type.is(numpy_type)) return Framework::numpy;
  if (object.is_none() || PyFloat_CheckExact(object.ptr()) || PyLong_Check(object.ptr())) {
    return Framework::none;
  }
  const auto remember = [&](nb::handle& slot, Framework framework) {
    std::exchange(slot, type.inc_ref()).dec_ref();
    return framework;
  };
  if (is_torch_tensor(object)) return remember(torch_type, Framework::torch);
  if (is_numpy_array(object)) return remember(numpy_type, Framework::numpy);
  return is_dlpack_array(object) ? Framework::dlpack : Framework::none;
}

Exchange::~Exchange() {
  if (!must_wait_) return;
  try {
    detail::synchronize(device_.index(), stream_);
  } catch (const Error&) {
    // Only a call that failed gets here, and its own error is the one to report.
  }
}

Tensor Exchange::read(nb::handle object, const ArrayUse& use) {
  const Framework framework = framework_of(object);
  if (framework == Framework::none) {
    use.refuse(Error::Kind::type, "must be an array, but got ", class_of(object));
  }
  const Library& library = library_of(framework);
  Tensor tensor = library.read(object, use);
  const bool on_gpu = tensor.device().is_cuda();
  if (framework_ == Framework::none || (on_gpu && device_.is_cpu())) {
    framework_ = framework;
    first_ = nb::borrow(object);
    device_ = tensor.device();
    if (on_gpu) stream_ = library.current_stream(object, device_);
    must_wait_ = on_gpu && framework == Framework::dlpack && !is_stream_ordered(object);
    return tensor;
  }
  const bool same_library =
      framework == framework_ &&
      (framework != Framework::dlpack || nb::cast<bool>(foreign("share_library")(first_, object)));
  if (on_gpu && !same_library) {
    use.refuse(Error::Kind::type, "is a ", class_of(object), " and another is a ", class_of(first_),
               "; GPU arrays must share a library, and so a stream");
  }
  if (same_library && framework == Framework::dlpack && !on_gpu && device_.is_cpu()) {
    first_ = foreign("placing")(first_, object);
  }
  return tensor;
}

Tensor Exchange::input(nb::handle object, const char* name) {
  return read(object, {function_, name, false, kept_, unwatched_});
}

std::pair<Tensor, const char*> Exchange::input_or_output(nb::handle object, const char* name) {
  const ArrayUse use = {function_, name, false, kept_};
  return {read(object, use), use.unwritable};
}

Array Exchange::output(nb::handle object, const char* name) {
  const ArrayUse use = {function_, name, true, kept_, unwatched_};
  Array array = {nb::borrow(object), read(object, use), true};
  if (use.write_back) write_backs_.push_back(std::move(use.write_back));
  return array;
}

Array Exchange::empty(const Dims& shape, const Dims& strides, DType dtype) {
  if (framework_ == Framework::none) {
    detail::throw_error(Error::Kind::type, function_, ": at least one operand must be an array");
  }
  return library_of(framework_).empty(first_, shape, strides, dtype, device_);
}

void* Exchange::workspace(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  Array memory = empty({static_cast<std::int64_t>(bytes)}, {1}, DType::uint8);
  if (workspace_.is_valid()) kept_.push_back(std::move(workspace_));
  workspace_ = std::move(memory.object);
  return memory.tensor.data();
}

void Exchange::settle() {
  for (const auto& write_back : write_backs_) write_back();
  write_backs_.clear();
  if (!std::exchange(must_wait_, false)) return;
  const nb::gil_scoped_release unlocked;
  detail::synchronize(device_.index(), stream_);
}

nb::object Exchange::finish(Array&& result) {
  settle();
  const Framework framework = result.given ? framework_of(result.object) : framework_;
  return library_of(framework).deliver(first_, std::move(result));
}

}  // namespace tilery::python
