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

inline bool is_real(DType dtype) {
  return with_type(dtype, []<class T>(T) { return detail::is_float<T>; });
}

inline DType compute_type(DType dtype) {
  if (size_of(dtype) == 8) return dtype;
  return is_real(dtype) ? DType::float32 : DType::int32;
}

inline int64 product(const Extents& extents) {
  int64 size = 1;
  for (const int64 extent : extents) size *= extent;
  return size;
}

/// In elements from the operand's buffer.
inline int64 offset_of(const detail::Program& program, const detail::Operand& operand, int64 row,
                       int64 position) {
  const auto walk = [](const Extents& extents, const Extents& strides, int64 index) {
    int64 offset = 0;
    for (auto axis = std::ssize(extents) - 1; axis >= 0; index /= extents[axis--]) {
      offset += index % extents[axis] * strides[axis];
    }
    return offset;
  };
  return operand.offset + walk(program.kept, operand.kept, row) +
         walk(program.swept, operand.swept, position);
}

/// An input's value at each (row, position).
using Filler = std::function<double(int64, int64)>;

struct Placement {
  DType dtype = DType::float32;
  Extents strides = {};  ///< The kept axes' and then the swept ones'; row-major if empty.
  int64 shift = 0;       ///< Elements past a 16-byte boundary.
};

/// A program and its memory. Steps are named by the numbers that these functions return.
class Example {
 public:
  Example(std::string name, Extents kept, Extents swept = {}) {
    program.name = std::move(name);
    program.kept = std::move(kept);
    program.swept = std::move(swept);
  }

  /// Row-major strides for an operand that has only the kept axes, or only the swept ones.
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
    detail::Operand entry = allocate(placement, (extent - 1) * stride);
    program.inputs.push_back(entry);
    for (int64 i = 0; i < extent; ++i, entry.offset += stride) fill(entry, {});
    return step({.kind = Kind::lookup,
                 .type = compute_type(placement.dtype),
                 .args = {indices, -1, -1},
                 .slot = static_cast<int>(program.inputs.size()) - 1,
                 .extent = extent,
                 .stride = stride});
  }

  /// An array for a contraction to read. A `filler` takes (row, position): the last axis is the
  /// position, and all others together the row.
  detail::Factor factor(const Extents& shape, const Placement& placement = {},
                        const Filler& filler = {}) {
    Example own("", {shape.begin(), shape.end() - 1}, {shape.back()});
    own.random_.seed(random_());
    own.input(placement, filler);
    memory.push_back(std::move(own.memory[0]));
    const detail::Operand& operand = own.program.inputs[0];
    Dims strides = operand.kept;
    strides.push_back(operand.swept[0]);
    return {operand.dtype,  static_cast<int>(memory.size()) - 1,
            operand.offset, operand.alignment,
            shape,          strides};
  }

  /// Must be the first step. `dtype` is that of the factors.
  int contract(const detail::Contraction& contraction, DType dtype) {
    program.contraction = contraction;
    return step({.kind = Kind::product, .type = compute_type(dtype)});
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

  [[nodiscard]] Extents extents() const {
    Extents all = program.kept;
    all.insert(all.end(), program.swept.begin(), program.swept.end());
    return all;
  }

  [[nodiscard]] Extents compact(bool kept, bool swept) const {
    Extents strides = extents();
    int64 stride = 1;
    for (auto axis = std::ssize(strides) - 1; axis >= 0; --axis) {
      const bool has = axis < std::ssize(program.kept) ? kept : swept;
      const int64 extent = std::exchange(strides[axis], has ? stride : 0);
      if (has) stride *= extent;
    }
    return strides;
  }

  /// The buffer ends with the last element, so that a sanitizer sees any read past it.
  detail::Operand allocate(const Placement& placement, int64 extra) {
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
    const auto swept = strides.begin() + std::ssize(program.kept);
    return {placement.dtype,
            static_cast<int>(memory.size()) - 1,
            offset,
            static_cast<int>(std::gcd<int64>(offset * size, 16)),
            {strides.begin(), swept},
            {swept, strides.end()}};
  }

  void fill(const detail::Operand& operand, const Filler& filler) {
    const double spread = is_real(operand.dtype) ? 1 : 9;
    with_type(operand.dtype, [&]<class T>(T) {
      for (int64 row = 0; row < product(program.kept); ++row) {
        for (int64 i = 0; i < product(program.swept); ++i) {
          const double drawn = filler ? filler(row, i) : spread * normal_(random_);
          const T value = detail::convert<T>(detail::is_same<T, bool> && drawn < 0 ? 0 : drawn);
          std::memcpy(&memory[operand.buffer][offset_of(program, operand, row, i) * sizeof(T)],
                      &value, sizeof(T));
        }
      }
    });
  }

  std::mt19937 random_{1};
  std::normal_distribution<double> normal_;
};

}  // namespace tilery::test
