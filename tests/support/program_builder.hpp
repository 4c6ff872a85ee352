// Builds Programs by hand, together with the memory that they run on.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <tilery/core/convert.hpp>

#include "graph/promotion.hpp"
#include "plan/program.hpp"

namespace tilery::test {

using Extents = std::vector<int64>;
using Memory = std::vector<std::vector<std::byte>>;

/// Calls f(T{}) with the element type of `dtype`.
template <class F>
auto with_type(DType dtype, F f) {
#define TILERY_ROW(enumerator, type, name) \
  if (dtype == DType::enumerator) return f(type{});
  TILERY_DETAIL_DTYPES(TILERY_ROW)
#undef TILERY_ROW
  __builtin_unreachable();
}

using detail::graph::compute_type;
using detail::graph::is_real;

inline int64 product(const Extents& extents) {
  int64 size = 1;
  for (const int64 extent : extents) size *= extent;
  return size;
}

inline Extents listed(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// In elements from the array's buffer, of the element at a row-major index.
inline int64 offset_of(const detail::StridedArray& array, int64 index) {
  int64 offset = array.offset;
  for (int axis = array.shape.size() - 1; axis >= 0; index /= array.shape[axis--]) {
    offset += index % array.shape[axis] * array.strides[axis];
  }
  return offset;
}

/// Changes a program's size without its memory, for tests that only plan it. Every array gets
/// `strides`, if there are any.
inline void resize(detail::Program& program, const Dims& shape, const Dims& strides = {}) {
  program.shape = shape;
  for (detail::StridedArray* array : arrays_of(program)) {
    array->shape = shape;
    if (!strides.empty()) array->strides = strides;
  }
}

/// An input's value at each (row, position).
using Filler = std::function<double(int64, int64)>;

struct Placement {
  DType dtype = DType::float32;
  Extents strides = {};  ///< The parallel axes' and then the reduced ones'; row-major if empty.
  int64 shift = 0;       ///< Elements past a 16-byte boundary.
};

/// A program and its memory. Steps are named by the numbers that these functions return.
class Example {
 public:
  Example(std::string name, const Extents& parallel, const Extents& reduced = {}) {
    program.name = std::move(name);
    program.shape = parallel;
    program.parallel_rank = program.shape.size();
    for (const int64 extent : reduced) program.shape.push_back(extent);
  }

  /// Row-major strides for an operand that has only the parallel axes, or only the reduced ones.
  [[nodiscard]] Extents by_row() const { return compact(true, false); }
  [[nodiscard]] Extents by_position() const { return compact(false, true); }

  /// Random unless there is a `filler`: normal for floats, and small for integers.
  int input(const Placement& placement = {}, const Filler& filler = {}) {
    program.inputs.push_back(allocate(placement, 0));
    fill(program.inputs.back(), filler);
    return step({.type = compute_type(placement.dtype),
                 .slot = static_cast<int>(program.inputs.size()) - 1});
  }

  /// Reads a random table of `extent` entries that lie `stride` apart.
  int lookup(int indices, const Placement& placement, int64 extent, int64 stride) {
    detail::StridedArray entry = allocate(placement, (extent - 1) * stride);
    program.inputs.push_back(entry);
    for (int64 i = 0; i < extent; ++i, entry.offset += stride) fill(entry, {});
    return step({.kind = Kind::lookup,
                 .type = compute_type(placement.dtype),
                 .args = {indices, -1, -1},
                 .slot = static_cast<int>(program.inputs.size()) - 1,
                 .range = {0, extent},
                 .stride = stride});
  }

  /// An array for a call to read. A `filler` takes (row, position): the last axis is the
  /// position, and all others together the row.
  detail::StridedArray factor(const Extents& shape, const Placement& placement = {},
                              const Filler& filler = {}) {
    Example own("", {shape.begin(), shape.end() - 1}, {shape.back()});
    own.random_.seed(random_());
    own.input(placement, filler);
    memory.push_back(std::move(own.memory[0]));
    detail::StridedArray array = own.program.inputs[0];
    array.buffer = static_cast<int>(memory.size()) - 1;
    return array;
  }

  /// Must be the first step. `dtype` is that of the operands.
  int call(const detail::Call& call, DType dtype) {
    program.call = call;
    return step({.kind = Kind::result, .type = compute_type(dtype)});
  }

  /// An affine function of the indices.
  int coordinate(const Extents& strides, int64 first = 0, DType type = DType::int32) {
    program.inputs.push_back({DType::int32, program.shape, strides, 16, detail::no_memory, first});
    return step({.kind = Kind::coordinate,
                 .type = type,
                 .slot = static_cast<int>(program.inputs.size()) - 1});
  }

  /// Reads a new input `shift` elements further on, and gives 0 where that strays outside it.
  int shifted(int64 shift, const Placement& placement = {}) {
    const int load = input(placement);
    detail::StridedArray& array = program.inputs.back();
    const int64 count = product(listed(program.shape));
    program.steps[load].kind = Kind::bounded_load;
    program.steps[load].range = {array.offset, array.offset + count};
    array.offset += shift;
    const int place = coordinate(compact(true, true), shift);
    const int inside = shift < 0
                           ? apply(detail::Pointwise::less_equal, constant(0, DType::int32), place)
                           : apply(detail::Pointwise::less, place,
                                   scalar(static_cast<double>(count), DType::int32));
    return apply(detail::Pointwise::select, inside, load, constant(0, type_of(load)));
  }

  int checked(int indices, int64 extent) {
    return step({.kind = Kind::check,
                 .type = DType::int64,
                 .args = {indices, -1, -1},
                 .slot = 1,
                 .range = {0, extent}});
  }

  int bitcast(int value, DType from, DType to) {
    return step({.kind = Kind::bitcast,
                 .type = compute_type(to),
                 .args = {value, -1, -1},
                 .from = from,
                 .through = to});
  }

  int constant(double value, DType type = DType::float32) {
    return step({.kind = Kind::constant, .type = type, .constant = number(value, type)});
  }
  int scalar(double value, DType type = DType::float32) {
    scalars.push_back(number(value, type));
    return step({.kind = Kind::scalar, .type = type, .slot = static_cast<int>(scalars.size()) - 1});
  }
  int length(DType type = DType::float32) { return step({.kind = Kind::length, .type = type}); }
  int position() { return step({.kind = Kind::position, .type = DType::int64}); }

  int apply(detail::Pointwise pointwise, int a, int b = -1, int c = -1) {
    using enum detail::Pointwise;
    const bool truth = pointwise == equal || pointwise == not_equal || pointwise == less ||
                       pointwise == less_equal;
    return step({.kind = Kind::pointwise,
                 .type = truth ? DType::int32 : type_of(b < 0 ? a : b),
                 .args = {a, b, c},
                 .pointwise = pointwise});
  }
  int cast(int value, DType through) {
    return step({.kind = Kind::cast,
                 .type = compute_type(through),
                 .args = {value, -1, -1},
                 .through = through});
  }
  int reduce(detail::Reduction reduction, int value) {
    const DType type = reduction >= detail::Reduction::argmax ? DType::int64 : type_of(value);
    return step(
        {.kind = Kind::reduce, .type = type, .args = {value, -1, -1}, .reduction = reduction});
  }
  int scan(detail::Reduction reduction, int value) {
    return step({.kind = Kind::scan,
                 .type = type_of(value),
                 .args = {value, -1, -1},
                 .reduction = reduction});
  }

  void output(int value, const Placement& placement = {}) {
    program.outputs.push_back({allocate(placement, 0), value});
  }
  void row_output(int value) { output(value, {type_of(value), by_row()}); }
  /// Writes over the input that step `load` reads.
  void overwrite(int load, int value) {
    program.outputs.push_back({program.inputs[program.steps[load].slot], value});
  }

  [[nodiscard]] DType type_of(int value) const { return program.steps[value].type; }

  detail::Program program;
  Memory memory;
  std::vector<detail::Number> scalars;

 private:
  using Kind = detail::Step::Kind;

  static detail::Number number(double value, DType type) {
    if (is_real(type)) return {.real = value};
    return {.integer = static_cast<int64>(value)};
  }

  int step(const detail::Step& added) {
    program.steps.push_back(added);
    return static_cast<int>(program.steps.size()) - 1;
  }

  [[nodiscard]] Extents extents() const { return listed(program.shape); }

  [[nodiscard]] Extents compact(bool parallel, bool reduced) const {
    Extents strides = extents();
    int64 stride = 1;
    for (auto axis = std::ssize(strides) - 1; axis >= 0; --axis) {
      const bool has = axis < program.parallel_rank ? parallel : reduced;
      const int64 extent = std::exchange(strides[axis], has ? stride : 0);
      if (has) stride *= extent;
    }
    return strides;
  }

  /// The buffer ends with the last element, so that a sanitizer sees any read past it.
  detail::StridedArray allocate(const Placement& placement, int64 extra) {
    const Extents all = extents();
    const Extents strides = placement.strides.empty() ? compact(true, true) : placement.strides;
    int64 offset = placement.shift;
    int64 span = 1 + extra;
    for (std::size_t axis = 0; axis < all.size(); ++axis) {
      const int64 reach = (all[axis] - 1) * strides[axis];
      reach < 0 ? offset -= reach : span += reach;
    }
    const int size = size_of(placement.dtype);
    memory.emplace_back((offset + span) * size, std::byte{0x5a});
    return {placement.dtype, all, strides, 16, static_cast<int>(memory.size()) - 1, offset};
  }

  void fill(const detail::StridedArray& operand, const Filler& filler) {
    const double spread = is_real(operand.dtype) ? 1 : 9;
    with_type(operand.dtype, [&]<class T>(T) {
      for (int64 row = 0; row < program.rows(); ++row) {
        for (int64 i = 0; i < program.row_length(); ++i) {
          const double drawn = filler ? filler(row, i) : spread * normal_(random_);
          const T value = detail::convert<T>(detail::is_same<T, bool> && drawn < 0 ? 0 : drawn);
          std::memcpy(&memory[operand.buffer]
                             [offset_of(operand, row * program.row_length() + i) * sizeof(T)],
                      &value, sizeof(T));
        }
      }
    });
  }

  std::mt19937 random_{1};
  std::normal_distribution<double> normal_;
};

}  // namespace tilery::test
