// tilery._core.runtime: what `python -m tilery` and the tests ask of the runtime.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include <tilery/tile/cpu/parallel.hpp>

#include "bindings/arrays/library.hpp"
#include "bindings/bind.hpp"
#include "cpu/routines.hpp"
#include "runtime/bad_index.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/driver.hpp"
#include "runtime/gpu.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/tuning_file.hpp"

namespace tilery::python {
namespace {

nb::object describe(nb::handle array) {
  Exchange exchange("describe");
  const Tensor tensor = exchange.input(array);
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(tensor.data()), to_tuple(tensor.shape()),
                        to_tuple(tensor.strides()), name_of(tensor.dtype()).data(),
                        to_string(tensor.device()),
                        reinterpret_cast<std::uintptr_t>(exchange.stream()));
}

void wait_for(nb::handle array) {
  Exchange exchange("synchronize");
  const Device device = exchange.input(array).device();
  const nb::gil_scoped_release unlocked;
  synchronize(device, exchange.stream());
}

}  // namespace

void bind_runtime(nb::module_& parent) {
  using namespace detail;
  nb::module_ module = parent.def_submodule("runtime");
  module.def("describe", describe, nb::arg().none());
  module.def("synchronize", wait_for, nb::arg().none());
  module.def("report_bad_index", [](int device, std::uintptr_t stream) {
    report_bad_index(device, std::bit_cast<Stream>(stream));
  });
  module.def("cpu_summary", [] {
    return nb::make_tuple(model_name(Device::cpu()), std::string(evaluator::instruction_set().name),
                          thread_count());
  });
  module.def("cuda_device_count", cuda_device_count);
  module.def("driver_version", driver_version);
  module.def("device_summary", [](int index) {
    const DeviceProperties& gpu = device_properties(index);
    return nb::make_tuple(gpu.name, gpu.architecture, gpu.multiprocessors, gpu.memory_bytes);
  });
  module.def("nvrtc", [] { return nb::make_tuple(nvrtc_info().version, nvrtc_info().path); });
  module.def("add_nvrtc_folders", add_nvrtc_folders);
  module.def("compile_count", compile_count);
  module.def("cache_usage", [] {
    const CacheUsage usage = cache_usage();
    return nb::make_tuple(checked(PyUnicode_DecodeFSDefault(usage.folder.c_str())), usage.entries,
                          usage.bytes, usage.limit_bytes);
  });
  module.def("tuning_usage", [] {
    const TuningUsage usage = tuning_usage();
    return nb::make_tuple(checked(PyUnicode_DecodeFSDefault(usage.path.c_str())), usage.results);
  });
  module.def("cache_clear", cache_clear);
}

}  // namespace tilery::python
