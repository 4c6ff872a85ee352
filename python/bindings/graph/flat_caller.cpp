#include "bindings/graph/flat_caller.hpp"

#include "bindings/graph/nodes.hpp"
#include "bindings/python_caller.hpp"
#include "runtime/message.hpp"

namespace tilery::python {

FlatFunction::FlatFunction(std::shared_ptr<const detail::Function> wrapped, std::size_t count)
    : function(std::move(wrapped)) {
  while (names.size() < count) names.push_back(function->argument_name(names.size(), count));
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
FlatCaller::FlatCaller(const FlatFunction& callee, std::span<PyObject* const> given, nb::handle out,
                       Purpose purpose)
    : exchange_(callee.function->name().c_str(), purpose) {
  if (given.size() != callee.names.size()) {
    detail::throw_error(Error::Kind::type, callee.function->name(), ": takes ", callee.names.size(),
                        " values, got ", given.size());
  }
  const nb::tuple wanted = out.is_none() ? nb::tuple() : nb::tuple(out);
  arguments_.resize(given.size());
  tensors_.reserve(given.size() + wanted.size());
  for (std::size_t position = 0; position < given.size(); ++position) {
    const nb::handle object = given[position];
    if (const std::optional<Scalar> number = plain_number(object)) {
      arguments_[position] = *number;
    } else if (framework_of(object) != Framework::none) {
      arguments_[position] =
          &tensors_.emplace_back(exchange_.input(object, callee.names[position].c_str()));
    } else if (purpose == Purpose::planning && nb::isinstance<Placeholder>(object)) {
      arguments_[position] = &nb::inst_ptr<Placeholder>(object)->tensor;
    }
  }
  for (const nb::handle item : wanted) {
    Array array = PyTuple_CheckExact(item.ptr())
                      ? exchange_.empty(dims_of(item[0]), dims_of(item[1]),
                                        parse_dtype(nb::str(item[2]).c_str()))
                      : exchange_.output(item);
    tensors_.push_back(results_.emplace_back(std::move(array)).tensor);
  }
  arguments = arguments_;
  outs = std::span(tensors_).last(wanted.size());
  stream = exchange_.stream();
}

const Tensor& FlatCaller::allocate(std::size_t /*index*/, const detail::StridedArray& type,
                                   Device /*device*/) {
  return results_.emplace_back(exchange_.empty(type.shape, type.strides, type.dtype)).tensor;
}

nb::list FlatCaller::finish() {
  nb::list objects;
  for (Array& result : results_) objects.append(exchange_.finish(std::move(result)));
  return objects;
}

}  // namespace tilery::python
