#include "bindings/trace/fast_path.hpp"

#include <array>
#include <bit>
#include <memory_resource>

#include "bindings/arrays/library.hpp"
#include "bindings/graph/flat_caller.hpp"
#include "bindings/trace/slow_path.hpp"
#include "exec/planned_call.hpp"
#include "plan/aliasing.hpp"

namespace tilery::python {
namespace {

using Objects = std::pmr::vector<PyObject*>;

nb::handle is_sequence_hook;
nb::handle describe_hook;

/// The first fields of a recording.
enum class Field : std::uint8_t {
  function,
  plan,
  guards,
  constants,
  formulas,
  slots,
  targets,
  arrange
};

PyObject* field(nb::handle recording, Field which) {
  return PyTuple_GET_ITEM(recording.ptr(), static_cast<int>(which));
}

/// A view of an array, for its addresses alone. There is none if a kernel would see only a copy.
std::optional<Tensor> addresses_of(nb::handle object) {
  try {
    std::vector<nb::object> kept;
    const Framework framework = framework_of(object);
    const ArrayUse use = {"fuse", "an array", false, kept, true};
    Tensor view = library_of(framework).read(object, use);
    if (use.unwritable == nullptr || std::string_view(use.unwritable) == "read-only") return view;
  } catch (const Error&) {
    // The call itself will say what is wrong with the array.
  }
  return std::nullopt;
}

/// Whether a write to `array` might change one of `others`, of which `array` may itself be one.
bool reaches_another(PyObject* array, std::span<PyObject* const> others) {
  const std::optional<Tensor> own = addresses_of(array);
  if (!own || detail::aliases_itself(own->shape(), own->strides())) return true;
  bool was_met = false;
  return std::ranges::any_of(others, [&](PyObject* other) {
    if (other == array) return std::exchange(was_met, true);
    if (framework_of(other) == Framework::none) return false;
    const std::optional<Tensor> view = addresses_of(other);
    return !view || detail::aliases(*own, *view);
  });
}

/// The values of one call: the leaves of its arguments, and then whatever a recording adds.
class Pool {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  Pool() {
    values_.reserve(usual_values);
    held_.reserve(usual_values);
  }

  void add(PyObject* value) {
    values_.push_back(value);
    held_.push_back(nb::borrow(value));
  }
  [[nodiscard]] const Objects& values() const { return values_; }
  std::pmr::memory_resource* memory() { return &memory_; }

  /// The arguments of the recording's graph, unless the recording does not serve this call.
  std::optional<Objects> arguments_for(nb::handle recording) {
    if (!guards_hold(field(recording, Field::guards))) return std::nullopt;
    for (PyObject* constant : items_of(field(recording, Field::constants))) {
      values_.push_back(constant);
    }
    for (PyObject* formula : items_of(field(recording, Field::formulas))) {
      if (!compute(items_of(formula))) return std::nullopt;
    }
    Objects arguments = gather(field(recording, Field::slots));
    // A recording assumes that no argument which it updates shares memory with another.
    for (PyObject* target : items_of(field(recording, Field::targets))) {
      if (!PyLong_Check(target)) continue;
      if (reaches_another(arguments.at(PyLong_AsSize_t(target)), arguments)) return std::nullopt;
    }
    return arguments;
  }

 private:
  static constexpr std::size_t usual_values = 16;

  Objects gather(PyObject* slots) {
    Objects found(&memory_);
    found.reserve(items_of(slots).size());
    for (PyObject* slot : items_of(slots)) found.push_back(values_.at(PyLong_AsSize_t(slot)));
    return found;
  }

  /// If a formula raises, the function itself must run, since it may catch the exception.
  bool compute(std::span<PyObject* const> formula) {
    const Objects operands = gather(formula[2]);
    PyObject* value = PyObject_Vectorcall(formula[1], operands.data(), operands.size(), nullptr);
    if (value == nullptr) {
      if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
      PyErr_Clear();
      return false;
    }
    values_.at(PyLong_AsSize_t(formula[0])) = held_.emplace_back(nb::steal(value)).ptr();
    return true;
  }

  std::array<std::byte, 1536> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  Objects values_{&memory_};
  std::pmr::vector<nb::object> held_{&memory_};  ///< Another thread may empty a list meanwhile.
};

/// One walk over a call's arguments, which puts their leaves in a pool and makes their key.
class Scan {
 public:
  Scan(Pool& pool, const nb::tuple& arguments, const nb::dict& options)
      : pool_(pool), words_(pool.memory()) {
    words_.reserve(usual_words);
    add(arguments.ptr(), 0);
    if (!options.empty()) add(options.ptr(), 0);
  }

  [[nodiscard]] nb::object key() const {
    if (is_opaque_) return nb::none();
    nb::bytes words(words_.data(), words_.size() * sizeof(words_[0]));
    if (!descriptions_.is_valid()) return words;
    return nb::make_tuple(words, nb::tuple(descriptions_));
  }

 private:
  static constexpr std::size_t usual_words = 64;
  static constexpr int deepest = 100;

  void add(PyObject* value, int depth) {
    if (depth > deepest) {
      detail::throw_error(Error::Kind::value, "an argument may be nested at most ", deepest,
                          " deep, and must not hold itself");
    }
    words_.push_back(std::bit_cast<std::int64_t>(Py_TYPE(value)));
    if (is_sequence(value)) {
      // A hook may let another thread run, so the length is read again for each item.
      words_.push_back(PySequence_Fast_GET_SIZE(value));
      for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(value); ++i) {
        add(nb::borrow(PySequence_Fast_GET_ITEM(value, i)).ptr(), depth + 1);
      }
    } else if (PyDict_CheckExact(value)) {
      words_.push_back(PyDict_GET_SIZE(value));
      for (const auto [name, item] : nb::borrow<nb::dict>(value)) {
        const nb::object held = nb::borrow(item);
        if (!add_text(name.ptr())) add_description(name.ptr());
        add(held.ptr(), depth + 1);
      }
    } else {
      pool_.add(value);
      if (!add_leaf(value)) add_description(value);
    }
  }

  bool is_sequence(PyObject* value) {
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) return true;
    if (!PyTuple_Check(value) && !PyList_Check(value)) return false;
    if (!is_sequence_hook(nb::handle(value)).is(Py_True)) return false;
    add_description(value);
    return true;
  }

  bool add_leaf(PyObject* value) {
    if (value == Py_None || PyFloat_CheckExact(value)) return true;
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
      int overflow = 0;
      words_.push_back(PyLong_AsLongLongAndOverflow(value, &overflow));
      words_.push_back(overflow);
      return overflow == 0;
    }
    const Framework framework = framework_of(value);
    if (framework == Framework::none) return add_text(value);
    return library_of(framework).describe(value, words_);
  }

  bool add_text(PyObject* text) {
    if (!PyUnicode_CheckExact(text) || !PyUnicode_IS_ASCII(text)) return false;
    const std::span characters(PyUnicode_1BYTE_DATA(text), PyUnicode_GET_LENGTH(text));
    words_.push_back(std::ssize(characters));
    words_.insert(words_.end(), characters.begin(), characters.end());
    return true;
  }

  void add_description(PyObject* value) {
    if (is_opaque_) return;
    const nb::object description = describe_hook(nb::handle(value));
    is_opaque_ = description.is_none();
    if (!descriptions_.is_valid()) descriptions_ = nb::list();
    nb::borrow<nb::list>(descriptions_).append(description);
    words_.push_back(-1);
  }

  Pool& pool_;
  std::pmr::vector<std::int64_t> words_;
  nb::object descriptions_;  ///< A list, once there is one.
  bool is_opaque_ = false;
};

nb::list to_list(std::span<PyObject* const> objects) {
  nb::list list;
  for (PyObject* object : objects) list.append(nb::handle(object));
  return list;
}

bool holds(PyObject* guard) {
  const auto parts = items_of(guard);
  PyObject* const owner = parts[0];
  PyObject* const name = parts[1];
  PyObject* const expected = parts[2];
  if (PyDict_CheckExact(owner)) {
    PyObject* found = PyDict_GetItemWithError(owner, name);
    return (found != nullptr ? found : Py_NotImplemented) == expected;
  }
  const nb::object found =
      nb::steal(name == Py_None ? PyObject_CallNoArgs(owner) : PyObject_GetAttr(owner, name));
  if (!found.is_valid()) PyErr_Clear();
  return found.is(expected);
}

/// The outs of a recording that updates its arguments.
nb::list outs_of(std::span<PyObject* const> targets, const Objects& arguments) {
  nb::list outs;
  for (PyObject* target : targets) {
    outs.append(nb::handle(PyLong_Check(target) ? arguments.at(PyLong_AsSize_t(target)) : target));
  }
  return outs;
}

}  // namespace

void set_scan_hooks(nb::handle is_sequence, nb::handle describe) {
  is_sequence_hook = is_sequence.inc_ref();
  describe_hook = describe.inc_ref();
}

nb::tuple scan(const nb::tuple& arguments, const nb::dict& options) {
  Pool pool;
  const nb::object key = Scan(pool, arguments, options).key();
  return nb::make_tuple(to_list(pool.values()), key);
}

bool guards_hold(nb::handle guards) { return std::ranges::all_of(items_of(guards), holds); }

nb::object arguments_for(nb::handle recording, const nb::list& leaves) {
  Pool pool;
  for (PyObject* leaf : items_of(leaves)) pool.add(leaf);
  const std::optional<Objects> arguments = pool.arguments_for(recording);
  if (!arguments) return nb::none();
  return to_list(*arguments);
}

bool overlaps(nb::handle array, const nb::list& others) {
  return reaches_another(array.ptr(), items_of(others));
}

nb::object fast_path(const nb::dict& recordings, const nb::tuple& arguments,
                     const nb::dict& options, nb::handle out) {
  if (recordings.empty()) return nb::not_implemented();
  Pool pool;
  const nb::object key = Scan(pool, arguments, options).key();
  // It is held, since another thread may empty the dict while this one has let go of the GIL.
  const nb::object recording = nb::borrow(PyDict_GetItem(recordings.ptr(), key.ptr()));
  if (!recording.is_valid()) return nb::not_implemented();

  const auto targets = items_of(field(recording, Field::targets));
  nb::object outs = nb::none();
  if (!out.is_none()) {
    outs = PyTuple_CheckExact(out.ptr()) ? nb::borrow(out) : nb::make_tuple(out);
    const auto is_array = [](PyObject* x) { return framework_of(x) != Framework::none; };
    if (!targets.empty() || !std::ranges::all_of(items_of(outs), is_array)) {
      return nb::not_implemented();
    }
  }
  if (needs_slow_path(pool.values(), outs)) return nb::not_implemented();
  const std::optional<Objects> given = pool.arguments_for(recording);
  if (!given) return nb::not_implemented();
  if (!targets.empty()) outs = outs_of(targets, *given);

  const auto& callee = *nb::inst_ptr<FlatFunction>(field(recording, Field::function));
  FlatCaller caller(callee, *given, outs, Purpose::unwatched_call);
  if (PyObject* plan = field(recording, Field::plan); plan != Py_None) {
    nb::inst_ptr<detail::PlannedCall>(plan)->call(caller);
  } else {
    detail::Dispatcher(*callee.function).call(caller);
  }
  const nb::handle arrange = field(recording, Field::arrange);
  return arrange.is_none() ? caller.finish_only() : arrange(caller.finish());
}

}  // namespace tilery::python
