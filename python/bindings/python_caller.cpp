// From Python objects to Arguments.
#include "bindings/python_caller.hpp"

#include "runtime/message.hpp"

namespace tilery::python {
namespace {

using detail::Argument;
using detail::Parameter;
using Role = Parameter::Role;

bool is_sequence(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}

/// Unlike an array of rank 0, a NumPy scalar has no __len__.
bool is_numpy_scalar(nb::handle object, Framework framework) {
  return framework == Framework::numpy &&
         PyType_GetSlot(Py_TYPE(object.ptr()), Py_mp_length) == nullptr;
}

bool is_true_array(nb::handle object) {
  const Framework framework = framework_of(object);
  return framework != Framework::none && !is_numpy_scalar(object, framework);
}

}  // namespace

nb::str dtype_name(nb::handle object) {
  const nb::str text =
      PyType_Check(object.ptr()) ? nb::str(object.attr("__name__")) : nb::str(object);
  return nb::str(text.attr("removeprefix")("torch."));
}

PythonCaller::PythonCaller(const detail::Operator& definition, const nb::args& given,
                           nb::handle out, Purpose purpose)
    : definition_(definition),
      planning_(purpose == Purpose::planning),
      exchange_(definition.name().c_str(), purpose) {
  const std::vector<Parameter>& parameters = definition.row.parameters;
  if (given.size() != parameters.size()) {
    detail::throw_error(Error::Kind::type, definition.name(), ": takes ", signature_of(definition));
  }
  std::size_t index = 0;
  if (parameters[0].role == Role::arrays) {
    if (!is_sequence(given[0])) refuse(parameters[0], "a list or tuple of arrays", given[0]);
    kept_ = nb::tuple(given[index++]);
    for (const nb::handle array : kept_)
      more_arguments_.push_back(read_array(parameters[0], array));
  }
  const bool usual = index == 0 && parameters.size() <= usual_count;
  for (; index < parameters.size(); ++index) {
    const Argument argument = read(parameters[index], given[index], given);
    usual ? usual_arguments_[index] = argument : more_arguments_.emplace_back(argument);
  }
  arguments = usual ? std::span(usual_arguments_).first(index) : std::span(more_arguments_);
  if (definition.row.results != 1 && is_sequence(out)) {
    read_outs(out);
  } else if (!out.is_none()) {
    outs = {&result_.emplace(exchange_.output(out)).tensor, 1};
  }
  stream = exchange_.stream();
}

void PythonCaller::read_outs(nb::handle sequence) {
  for (const nb::handle item : sequence) {
    const Array& array = result_ ? more_results_.emplace_back(exchange_.output(item))
                                 : result_.emplace(exchange_.output(item));
    several_outs_.push_back(array.tensor);
  }
  outs = several_outs_;
}

nb::object PythonCaller::finish_all() {
  nb::list objects;
  objects.append(exchange_.finish(std::move(result_.value())));
  for (Array& result : more_results_) objects.append(exchange_.finish(std::move(result)));
  return nb::tuple(objects);
}

Argument PythonCaller::read(const Parameter& parameter, nb::handle object, const nb::args& given) {
  if (object.is_none()) return {};
  switch (parameter.role) {
    case Role::operand:
    case Role::filler:
    case Role::seed: {
      if (planning_ && nb::isinstance<Placeholder>(object)) return read_array(parameter, object);
      // As in PyTorch, a NumPy scalar beside an array is a number.
      const Framework framework = framework_of(object);
      const bool number =
          framework == Framework::none || (is_numpy_scalar(object, framework) &&
                                           std::any_of(given.begin(), given.end(), is_true_array));
      return number ? read_number(parameter, object, false) : read_array(parameter, object);
    }
    case Role::number:
    case Role::index:
      return read_number(parameter, object, parameter.role == Role::index);
    case Role::axes:
    case Role::pair: {
      Dims& listed = axes_ ? more_axes_.emplace_front() : axes_.emplace();
      if (!is_sequence(object)) {
        listed.push_back(read_number(parameter, object, true).integer());
      } else {
        for (const nb::handle axis : object)
          listed.push_back(read_number(parameter, axis, true).integer());
      }
      return &listed;
    }
    case Role::axis:
    case Role::order:
      return detail::Fixed{read_number(parameter, object, parameter.role == Role::axis)};
    case Role::flag:
      return detail::Fixed{read_number(parameter, object, false).real() != 0};
    case Role::choice:
    case Role::dtype:
      return read_text(parameter, object);
    default:
      return read_array(parameter, object);
  }
}

Argument PythonCaller::read_array(const Parameter& parameter, nb::handle object) {
  Tensor tensor = planning_ && nb::isinstance<Placeholder>(object)
                      ? nb::inst_ptr<Placeholder>(object)->tensor
                      : exchange_.input(object, parameter.name.data());
  if (tensor_count_ == usual_count) return &more_tensors_.emplace_front(std::move(tensor));
  return &usual_tensors_[tensor_count_++].emplace(std::move(tensor));
}

Scalar PythonCaller::read_number(const Parameter& parameter, nb::handle object, bool whole) const {
  PyObject* const raw = object.ptr();
  if (PyFloat_Check(raw) && !whole) return PyFloat_AsDouble(raw);
  if (PyBool_Check(raw) && !whole) return raw == Py_True;
  if (PyLong_Check(raw) && !PyBool_Check(raw)) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow == 0) return value;
    detail::throw_error(Error::Kind::value, definition_.name(), ": ", parameter.name,
                        " must fit int64, got ", nb::repr(object).c_str());
  }
  if (is_numpy_scalar(object, framework_of(object))) {
    const nb::object item = object.attr("item")();
    if (framework_of(item) == Framework::none) return read_number(parameter, item, whole);
  }
  const bool operand = parameter.role == Role::operand || parameter.role == Role::filler;
  refuse(parameter, whole ? "an integer" : (operand ? "an array or a number" : "a number"), object);
}

Argument PythonCaller::read_text(const Parameter& parameter, nb::handle object) {
  if (!PyUnicode_Check(object.ptr())) {
    if (parameter.role == Role::choice) refuse(parameter, "a string", object);
    object = kept_ = dtype_name(object);
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) nb::raise_python_error();
  return std::string_view(text, size);
}

void PythonCaller::refuse(const Parameter& parameter, const char* rule, nb::handle object) const {
  detail::throw_error(Error::Kind::type, definition_.name(), ": ", parameter.name, " must be ",
                      rule, ", got ", nb::inst_name(object).c_str());
}

const Tensor& PythonCaller::allocate(std::size_t index, const detail::StridedArray& type,
                                     Device /*device*/) {
  if (index > 0)
    return more_results_.emplace_back(exchange_.empty(type.shape, type.strides, type.dtype)).tensor;
  return result_.emplace(exchange_.empty(type.shape, type.strides, type.dtype)).tensor;
}

void* PythonCaller::workspace(std::size_t bytes, Device /*device*/) {
  return exchange_.workspace(bytes);
}

void PythonCaller::wait_for(const std::function<void()>& work) {
  const nb::gil_scoped_release unlocked;
  work();
}

}  // namespace tilery::python
