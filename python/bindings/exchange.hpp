// Exchange: one call's traffic between Python arrays and Tensors.
//
//   Exchange exchange("relu");
//   Tensor x = exchange.input(x_object, "x");
//   Array y = exchange.empty(x.shape(), x.dtype());     // or exchange.output(out_object)
//   ... queue the work on exchange.stream() ...
//   return exchange.finish(std::move(y));
//
// Results are of the first array's library. Every member needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include <tilery/tensor.hpp>

namespace tilery::python {

namespace nb = nanobind;

enum class Framework : std::uint8_t {
  none,  ///< Not an array.
  numpy,
  torch,
  dlpack,  ///< Any other: CuPy, JAX and so on.
};

/// Imports nothing. NumPy's scalars count as its arrays.
Framework framework_of(nb::handle object);

/// A Python array, and a view of it.
struct Array {
  nb::object object;
  Tensor tensor;
  bool given = false;  ///< By the caller, rather than made for it.
};

enum class Purpose : std::uint8_t {
  call,
  unwatched_call,  ///< `needs_slow_path` has just said no, so what it checks is not checked again.
  planning,        ///< An array may be a Placeholder.
};

/// Of a tuple or a list. Borrowed.
inline std::span<PyObject* const> items_of(nb::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence.ptr()))};
}

struct ArrayUse;

class Exchange {
 public:
  /// `function` is named in errors, and outlives the exchange.
  explicit Exchange(const char* function, Purpose purpose = Purpose::call)
      : function_(function), unwatched_(purpose == Purpose::unwatched_call) {}
  ~Exchange();
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  /// A view that is valid while both `object` and this exchange live. Only what no strides can
  /// describe is copied: a byte-swapped, misaligned or lazily negated array.
  Tensor input(nb::handle object, const char* name = "an operand");

  /// An array that the caller wants written. If that view is of a copy, `finish` writes it back.
  Array output(nb::handle object, const char* name = "out");

  /// An array that may or may not be written: as `input`, and null if the view may be written,
  /// or else what the array is, such as "read-only".
  std::pair<Tensor, const char*> input_or_output(nb::handle object, const char* name);

  /// A new array. `strides` are those of a compact array in some order of its axes.
  Array empty(const Dims& shape, const Dims& strides, DType dtype);
  Array empty(const Dims& shape, DType dtype) {
    return empty(shape, row_major_strides(shape), dtype);
  }

  /// Memory, aligned to 16, for work that is queued on `stream()` while this exchange lives.
  void* workspace(std::size_t bytes);

  /// Call for each result of `output` or `empty` once the work is queued, and return what it gives.
  nb::object finish(Array&& result);

  /// What `finish` does first, for a call with no results: writes copies back, and waits for the
  /// work if the arrays' library needs that.
  void settle();

  /// Of the first array that is on a GPU, else the CPU. It is not checked that the others agree.
  [[nodiscard]] Device device() const { return device_; }
  /// The arrays' library's current stream on that device.
  [[nodiscard]] Stream stream() const { return stream_; }
  [[nodiscard]] Framework framework() const { return framework_; }

 private:
  Tensor read(nb::handle object, const ArrayUse& use);

  const char* function_;
  bool unwatched_;
  Framework framework_ = Framework::none;
  Device device_;
  Stream stream_ = nullptr;
  nb::object first_;
  std::vector<nb::object> kept_;
  std::vector<std::function<void()>> write_backs_;
  nb::object workspace_;
  bool must_wait_ = false;
};

}  // namespace tilery::python
