// tilery._core.kernel: launches and times ty::Kernel on Python's arrays and numbers.
#include "bindings/kernel.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <climits>
#include <cstring>
#include <map>
#include <vector>

#include <tilery/kernel.hpp>

#include "bindings/arrays/library.hpp"
#include "bindings/bind.hpp"
#include "exec/replacement.hpp"
#include "runtime/kernel/report.hpp"
#include "runtime/kernel/written.hpp"
#include "runtime/message.hpp"

namespace tilery::python {
namespace {

/// One entry of a Python Kernel.
struct Entry {
  Kernel kernel;
  std::map<detail::Specialization, std::vector<std::size_t>> written;  ///< The GIL guards it.
};

/// What reading a launch's arguments has found, by their positions.
struct Arguments {
  /// Reads them into each trial.
  Arguments(const nb::tuple& arguments, std::vector<KernelTrial>& trials);

  Exchange exchange;
  std::vector<std::pair<std::size_t, nb::handle>> tensors = {};  ///< PyTorch's.
  std::map<std::size_t, const char*> unwritable = {};  ///< What each is, such as "read-only".
};

std::int64_t to_integer(nb::handle object, const Kernel& kernel, const char* what) {
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  std::int64_t value = 0;
  if (index.is_valid() && nb::try_cast(index, value)) return value;
  PyErr_Clear();
  detail::throw_error(index.is_valid() ? Error::Kind::value : Error::Kind::type, kernel.entry(),
                      ": ", what, " must be a 64-bit integer, but got ", nb::repr(object).c_str());
}

int to_option(nb::handle object, const Kernel& kernel, const char* what) {
  return static_cast<int>(
      std::clamp<std::int64_t>(to_integer(object, kernel, what), INT_MIN, INT_MAX));
}

Dims to_dims(nb::handle object, const Kernel& kernel, const char* what) {
  if (!nb::isinstance<nb::tuple>(object) && !nb::isinstance<nb::list>(object)) {
    return {to_integer(object, kernel, what)};
  }
  Dims dims;
  for (const nb::handle item : object) dims.push_back(to_integer(item, kernel, what));
  return dims;
}

KernelArgument to_array(Arguments& found, std::size_t position, nb::handle object) {
  const auto [tensor, unwritable] = found.exchange.input_or_output(object, "an argument");
  KernelArgument argument = tensor;
  argument.read_only_ = unwritable != nullptr;
  if (unwritable != nullptr && tensor.rank() > 0) found.unwritable[position] = unwritable;
  if (framework_of(object) == Framework::torch) found.tensors.emplace_back(position, object);
  return argument;
}

KernelArgument to_argument(Arguments& found, std::size_t position, nb::handle object,
                           const Kernel& kernel) {
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyLong_Check(object.ptr())) return to_integer(object, kernel, "an int argument");
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  const Framework framework = framework_of(object);
  if (framework == Framework::none && nb::hasattr(object, "_tile_for")) {
    const Dims tile = to_dims(object.attr("_tile_for")(kernel.entry()), kernel, "a tile's extent");
    const KernelArgument tiles = partition(to_array(found, position, object.attr("_array")), tile);
    const nb::object pipeline = object.attr("_pipeline");
    const auto way = nb::cast<std::string>(pipeline[0]);
    const int stages = to_option(pipeline[1], kernel, "stages");
    if (way == "multicast") return multicast(tiles, stages);
    if (way == "pipelined_gather") return pipelined_gather(tiles, stages);
    if (way == "pipelined_output") return pipelined_output(tiles);
    return way.empty() ? tiles : pipelined(tiles, stages);
  }
  KernelArgument argument = to_array(found, position, object);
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
    const Kernel& kernel = nb::cast<const Entry&>(way[0]).kernel;
    const auto options = nb::cast<nb::tuple>(way[1]);
    trials.push_back({kernel,
                      {.grid = to_dims(options[0], kernel, "a count of the grid"),
                       .threads = to_option(options[1], kernel, "threads"),
                       .cluster = to_option(options[2], kernel, "cluster"),
                       .stages = to_option(options[3], kernel, "stages"),
                       .checked = static_cast<bool>(nb::bool_(options[4]))},
                      {}});
  }
  return trials;
}

std::size_t choose(std::vector<KernelTrial>& trials, Stream stream) {
  for (KernelTrial& trial : trials) trial.options.stream = stream;
  return trials.size() > 1 ? fastest(trials) : 0;
}

void launch(const KernelTrial& trial) { trial.kernel.launch(trial.options, trial.arguments); }

/// Returns the index of the trial that it chose.
std::size_t choose_and_launch(std::vector<KernelTrial>& trials, const Arguments& found, bool held) {
  try {
    const nb::gil_scoped_release unlocked;
    const std::size_t winner = choose(trials, found.exchange.stream());
    if (!held) launch(trials[winner]);
    return winner;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::runtime) throw;
    std::string notes;
    for (const auto& [position, what] : found.unwritable) {
      notes += detail::join("\nArgument ", position, " is ", what,
                            ", so the kernel sees it as const and cannot write it.");
    }
    detail::throw_error(error.kind(), error.what(), notes);
  }
}

const std::vector<std::size_t>& written_by(Entry& entry, const KernelTrial& trial) {
  detail::Specialization form =
      detail::specialize(entry.kernel.entry(), trial.options, trial.arguments);
  if (const auto known = entry.written.find(form); known != entry.written.end()) {
    return known->second;
  }
  std::vector<std::size_t> positions = [&] {
    const nb::gil_scoped_release unlocked;
    return detail::written_parameters(entry.kernel.source(), entry.kernel.entry(), form);
  }();
  return entry.written.emplace(std::move(form), std::move(positions)).first->second;
}

Arguments::Arguments(const nb::tuple& arguments, std::vector<KernelTrial>& trials)
    : exchange(trials.at(0).kernel.entry().c_str()) {
  tensors.reserve(arguments.size());
  for (KernelTrial& trial : trials) {
    tensors.clear();
    trial.arguments.reserve(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      trial.arguments.push_back(to_argument(*this, i, arguments[i], trial.kernel));
    }
  }
}

/// Returns the index of the way that ran. If PyTorch must see the launch and is not yet `aware` of
/// it, nothing runs, and the index comes with the positions of the arguments to be written.
nb::object run(const nb::tuple& arguments, const nb::list& ways, bool aware) {
  std::vector<KernelTrial> trials = to_trials(ways);
  Arguments found(arguments, trials);
  const bool unaware = !aware && !found.tensors.empty();
  const bool held = unaware && is_torch_intercepting();
  const std::size_t winner = choose_and_launch(trials, found, held);
  found.exchange.settle();
  if (!unaware) return nb::int_(winner);

  Entry& entry = *nb::cast<Entry*>(ways[winner][0]);
  const auto& written = written_by(entry, trials[winner]);
  if (held) return nb::make_tuple(winner, written);
  nb::list changed;
  for (const auto& [position, tensor] : found.tensors) {
    if (std::ranges::binary_search(written, position)) changed.append(tensor);
  }
  mark_written(changed);
  return nb::int_(winner);
}

/// A launch inside an operator, which has promised PyTorch not to write its `inputs`.
void run_in_operator(const nb::tuple& arguments, const nb::list& ways,
                     const std::vector<std::size_t>& inputs) {
  std::vector<KernelTrial> trials = to_trials(ways);
  Arguments found(arguments, trials);
  for (const std::size_t position : inputs) {
    for (KernelTrial& trial : trials) trial.arguments.at(position).read_only_ = true;
    found.unwritable[position] = "no result of the operator";
  }
  choose_and_launch(trials, found, false);
  found.exchange.settle();
}

nb::tuple report(const nb::tuple& arguments, const nb::list& ways,
                 const std::string& architecture) {
  std::vector<KernelTrial> trials = to_trials(ways);
  const Arguments found(arguments, trials);
  const detail::KernelReport made = [&] {
    const nb::gil_scoped_release unlocked;
    return detail::report_on(trials[0].kernel, trials[0].options, trials[0].arguments,
                             architecture);
  }();
  return nb::make_tuple(made.threads, made.cubin.registers, made.cubin.spilled_bytes,
                        made.shared_bytes, made.stages, made.ptx, made.cubin.log);
}

}  // namespace

Replacement to_replacement(const nb::list& ways) {
  return [ways = to_trials(ways)](std::span<const Value> values, Stream stream) {
    std::vector<KernelTrial> trials = ways;
    for (KernelTrial& trial : trials) trial.arguments = detail::kernel_arguments(values);
    launch(trials[choose(trials, stream)]);
  };
}

void bind_kernel(nb::module_& parent) {
  nb::module_ module = parent.def_submodule("kernel");
  nb::class_<Entry>(module, "Entry")
      .def("__init__",
           [](Entry* self, std::string source, std::string name) {
             new (self) Entry{Kernel(std::move(source), std::move(name)), {}};
           })
      .def_prop_ro("name", [](const Entry& self) { return self.kernel.entry(); });
  module.def("run", run);
  module.def("run_in_operator", run_in_operator);
  module.def("report", report);
}

}  // namespace tilery::python
