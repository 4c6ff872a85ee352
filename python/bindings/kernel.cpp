// tilery._core.kernel: launches and times ty::Kernel on Python's arrays and numbers.
#include "bindings/kernel.hpp"

#include <nanobind/stl/string.h>

#include <climits>
#include <cstring>
#include <vector>

#include <tilery/kernel.hpp>

#include "bindings/bind.hpp"
#include "bindings/exchange.hpp"
#include "exec/replacement.hpp"
#include "runtime/message.hpp"

namespace tilery::python {
namespace {

std::int64_t to_integer(nb::handle object, const Kernel& kernel, const char* what) {
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  std::int64_t value = 0;
  if (index.is_valid() && nb::try_cast(index, value)) return value;
  PyErr_Clear();
  detail::throw_error(index.is_valid() ? Error::Kind::value : Error::Kind::type, kernel.entry(),
                      ": ", what, " must be a 64-bit integer, but got ", nb::repr(object).c_str());
}

Dims to_dims(nb::handle object, const Kernel& kernel, const char* what) {
  if (!nb::isinstance<nb::tuple>(object) && !nb::isinstance<nb::list>(object)) {
    return {to_integer(object, kernel, what)};
  }
  Dims dims;
  for (const nb::handle item : object) dims.push_back(to_integer(item, kernel, what));
  return dims;
}

KernelArgument to_array(Exchange& exchange, nb::handle object) {
  const auto [tensor, writable] = exchange.input_or_output(object, "an argument");
  KernelArgument argument = tensor;
  argument.read_only_ = !writable;
  return argument;
}

KernelArgument to_argument(Exchange& exchange, nb::handle object, const Kernel& kernel) {
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyLong_Check(object.ptr())) return to_integer(object, kernel, "an int argument");
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  const Framework framework = framework_of(object);
  if (framework == Framework::none && nb::hasattr(object, "_tile_for")) {
    const Dims tile = to_dims(object.attr("_tile_for")(kernel.entry()), kernel, "a tile's extent");
    const KernelArgument tiles = partition(to_array(exchange, object.attr("_array")), tile);
    const auto way = nb::cast<std::string>(object.attr("_pipeline"));
    if (way == "multicast") return multicast(tiles);
    if (way == "pipelined_output") return pipelined_output(tiles);
    return way.empty() ? tiles : pipelined(tiles);
  }
  KernelArgument argument = to_array(exchange, object);
  // Of NumPy's objects, only its scalars have no __len__.
  if (framework == Framework::numpy && argument.tensor_.rank() == 0 &&
      !nb::hasattr(object, "__len__")) {
    KernelArgument number = std::int64_t{0};
    number.dtype_ = argument.dtype_;
    std::memcpy(&number.bits_, argument.tensor_.data(),
                static_cast<std::size_t>(size_of(number.dtype_)));
    return number;
  }
  return argument;
}

/// Each way is (kernel, (grid, threads, cluster, stages, checked)). The arguments are left to fill.
std::vector<KernelTrial> to_trials(const nb::list& ways) {
  std::vector<KernelTrial> trials;
  for (const nb::handle way : ways) {
    const auto kernel = nb::cast<Kernel>(way[0]);
    const auto options = nb::cast<nb::tuple>(way[1]);
    const auto option = [&](std::size_t i, const char* name) {
      const std::int64_t value = to_integer(options[i], kernel, name);
      return static_cast<int>(std::clamp<std::int64_t>(value, INT_MIN, INT_MAX));
    };
    trials.push_back({kernel,
                      {.grid = to_dims(options[0], kernel, "a count of the grid"),
                       .threads = option(1, "threads"),
                       .cluster = option(2, "cluster"),
                       .stages = option(3, "stages"),
                       .checked = static_cast<bool>(nb::bool_(options[4]))},
                      {}});
  }
  return trials;
}

std::size_t launch_fastest(std::vector<KernelTrial>& trials, Stream stream) {
  for (KernelTrial& trial : trials) trial.options.stream = stream;
  const std::size_t winner = trials.size() > 1 ? fastest(trials) : 0;
  trials[winner].kernel.launch(trials[winner].options, trials[winner].arguments);
  return winner;
}

std::size_t run(const nb::tuple& arguments, const nb::list& ways) {
  std::vector<KernelTrial> trials = to_trials(ways);
  Exchange exchange(trials.at(0).kernel.entry().c_str());
  for (KernelTrial& trial : trials) {
    trial.arguments.reserve(arguments.size());
    for (const nb::handle argument : arguments) {
      trial.arguments.push_back(to_argument(exchange, argument, trial.kernel));
    }
  }
  const std::size_t winner = [&] {
    const nb::gil_scoped_release unlocked;
    return launch_fastest(trials, exchange.stream());
  }();
  exchange.settle();
  return winner;
}

}  // namespace

Replacement to_replacement(const nb::list& ways) {
  return [ways = to_trials(ways)](std::span<const Value> values, Stream stream) {
    std::vector<KernelTrial> trials = ways;
    for (KernelTrial& trial : trials) trial.arguments = detail::kernel_arguments(values);
    launch_fastest(trials, stream);
  };
}

void bind_kernel(nb::module_& parent) {
  nb::module_ module = parent.def_submodule("kernel");
  nb::class_<Kernel>(module, "Entry").def(nb::init<std::string, std::string>());
  module.def("run", run);
}

}  // namespace tilery::python
