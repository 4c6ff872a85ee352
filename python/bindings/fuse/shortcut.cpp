#include "bindings/fuse/shortcut.hpp"

#include <array>
#include <bit>
#include <memory_resource>

#include "bindings/arrays/library.hpp"
#include "bindings/fuse/detour.hpp"
#include "bindings/fuse/flat_caller.hpp"
#include "exec/planned_call.hpp"

namespace tilery::python {
namespace {

using Objects = std::pmr::vector<PyObject*>;

/// The positions in a Shortcut.
enum class Field : std::uint8_t { function, plan, watches, extras, formulas, arrange };

/// One walk over a call's arguments, in the order of `trees.scan`.
class Scan {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  Scan(const nb::tuple& arguments, const nb::dict& options) {
    words_.reserve(usual_words);
    leaves_.reserve(usual_leaves);
    held_.reserve(usual_leaves);
    is_known_ = add(arguments.ptr(), 0) && (options.empty() || add(options.ptr(), 0));
  }

  [[nodiscard]] nb::object key() const {
    if (!is_known_) return nb::none();
    return nb::bytes(words_.data(), words_.size() * sizeof(words_[0]));
  }
  Objects& leaves() { return leaves_; }

 private:
  static constexpr std::size_t usual_words = 64;
  static constexpr std::size_t usual_leaves = 16;
  static constexpr int deepest = 8;

  bool add(PyObject* value, int depth) {
    words_.push_back(std::bit_cast<std::int64_t>(Py_TYPE(value)));
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
      words_.push_back(PySequence_Fast_GET_SIZE(value));
      return depth < deepest &&
             std::ranges::all_of(items_of(value), [&](auto* item) { return add(item, depth + 1); });
    }
    if (PyDict_CheckExact(value)) {
      words_.push_back(PyDict_GET_SIZE(value));
      for (const auto [name, item] : nb::borrow<nb::dict>(value)) {
        if (depth == deepest || !add_text(name.ptr()) || !add(item.ptr(), depth + 1)) return false;
      }
      return true;
    }
    leaves_.push_back(value);
    held_.push_back(nb::borrow(value));
    if (value == Py_None || PyFloat_CheckExact(value)) return true;
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
      int overflow = 0;
      words_.push_back(PyLong_AsLongLongAndOverflow(value, &overflow));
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

  std::array<std::byte, 1024> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  std::pmr::vector<std::int64_t> words_{&memory_};
  Objects leaves_{&memory_};
  std::pmr::vector<nb::object> held_{&memory_};  ///< Another thread may empty a list meanwhile.
  bool is_known_ = false;
};

PyObject* field(nb::handle shortcut, Field which) {
  return PyTuple_GET_ITEM(shortcut.ptr(), static_cast<int>(which));
}

/// As `purity.holds`.
bool holds(PyObject* watches) {
  return std::ranges::all_of(items_of(watches), [](PyObject* watch) {
    const auto parts = items_of(watch);
    return checked(PyObject_Call(parts[0], parts[1], nullptr)).is(parts[2]);
  });
}

/// As `Recording.pool`. Returns what keeps the new values alive.
std::vector<nb::object> fill_pool(Objects& pool, nb::handle shortcut) {
  for (PyObject* extra : items_of(field(shortcut, Field::extras))) pool.push_back(extra);
  std::vector<nb::object> values;
  for (PyObject* formula : items_of(field(shortcut, Field::formulas))) {
    const auto parts = items_of(formula);
    Objects operands(pool.get_allocator());
    for (PyObject* slot : items_of(parts[2])) operands.push_back(pool.at(PyLong_AsSize_t(slot)));
    values.push_back(
        checked(PyObject_Vectorcall(parts[1], operands.data(), operands.size(), nullptr)));
    pool.at(PyLong_AsSize_t(parts[0])) = values.back().ptr();
  }
  return values;
}

}  // namespace

nb::object shortcut_key(const nb::tuple& arguments, const nb::dict& options) {
  return Scan(arguments, options).key();
}

nb::object take_shortcut(const nb::dict& shortcuts, const nb::tuple& arguments,
                         const nb::dict& options, nb::handle out) {
  if (shortcuts.empty()) return nb::not_implemented();
  Scan scan(arguments, options);
  // Held, since another thread may empty the dict while this one has let go of the GIL.
  const nb::object shortcut = nb::borrow(PyDict_GetItem(shortcuts.ptr(), scan.key().ptr()));
  if (!shortcut.is_valid()) return nb::not_implemented();
  nb::object outs = nb::none();
  if (!out.is_none()) outs = PyTuple_CheckExact(out.ptr()) ? nb::borrow(out) : nb::make_tuple(out);
  const auto is_array = [](PyObject* x) { return framework_of(x) != Framework::none; };
  if ((!out.is_none() && !std::ranges::all_of(items_of(outs), is_array)) ||
      needs_detour(scan.leaves(), outs) || !holds(field(shortcut, Field::watches))) {
    return nb::not_implemented();
  }

  const std::vector<nb::object> kept = fill_pool(scan.leaves(), shortcut);
  const auto& callee = *nb::inst_ptr<FlatFunction>(field(shortcut, Field::function));
  FlatCaller caller(callee, scan.leaves(), outs, Purpose::unwatched_call);
  if (PyObject* plan = field(shortcut, Field::plan); plan != Py_None) {
    nb::inst_ptr<detail::PlannedCall>(plan)->call(caller);
  } else {
    detail::Dispatcher(*callee.function).call(caller);
  }
  const nb::handle arrange = field(shortcut, Field::arrange);
  return arrange.is_none() ? caller.finish_only() : arrange(caller.finish());
}

}  // namespace tilery::python
