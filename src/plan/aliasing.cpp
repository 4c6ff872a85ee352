// Overlap as a question in integers: can multiples of the strides, within the extents, add up to a
// given distance?
#include "plan/aliasing.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <vector>

#include <tilery/core/arithmetic.hpp>

namespace tilery::detail {
namespace {

class StrideSum {
 public:
  /// Allows any multiple of |stride| from 0 to `most`.
  void allow(std::int64_t stride, std::int64_t most) {
    if (stride == 0) return;
    terms_[std::abs(stride)] += most;
    total_ += std::abs(stride) * most;
  }

  bool may_equal(std::int64_t distance) {
    return distance >= 0 && search(terms_.begin(), distance, total_);
  }

 private:
  using Terms = std::map<std::int64_t, std::int64_t, std::greater<>>;

  /// Largest stride first, trying only the multiples that leave what the others can still reach.
  bool search(Terms::const_iterator term, std::int64_t distance, std::int64_t reach) {
    if (term == terms_.end()) return distance == 0;
    const auto [stride, most] = *term;
    const std::int64_t rest = reach - (stride * most);
    const std::int64_t fewest = divide_up(std::max<std::int64_t>(distance - rest, 0), stride);
    for (std::int64_t count = std::min(most, distance / stride); count >= fewest; --count) {
      if (--patience_ < 0 || search(std::next(term), distance - (count * stride), rest))
        return true;
    }
    return false;
  }

  Terms terms_;
  std::int64_t total_ = 0;
  int patience_ = 1 << 14;
};

}  // namespace

bool aliases(const StridedArray& a, const StridedArray& b, std::int64_t distance) {
  const auto bytes = [](const StridedArray& x, std::int64_t address) {
    const Reach reach = reach_of(x.shape, x.strides);
    const int size = size_of(x.dtype);
    return Reach{address + ((x.offset + reach.begin) * size),
                 address + ((x.offset + reach.end) * size)};
  };
  const Reach first = bytes(a, 0);
  const Reach second = bytes(b, distance);
  if (std::max(first.begin, second.begin) >= std::min(first.end, second.end)) return false;
  // Steps up from a's first byte must meet steps down from b's last.
  StrideSum sum;
  for (const StridedArray* array : {&a, &b}) {
    const int size = size_of(array->dtype);
    sum.allow(1, size - 1);
    for (int axis = 0; axis < array->shape.size(); ++axis) {
      if (array->shape[axis] > 1) sum.allow(array->strides[axis] * size, array->shape[axis] - 1);
    }
  }
  return sum.may_equal(second.end - 1 - first.begin);
}

bool aliases(const Tensor& a, const Tensor& b) {
  const auto address = [](const Tensor& x) { return reinterpret_cast<std::intptr_t>(x.data()); };
  return aliases({a.dtype(), a.shape(), a.strides()}, {b.dtype(), b.shape(), b.strides()},
                 address(b) - address(a));
}

bool aliases_itself(const Dims& shape, const Dims& strides) {
  if (std::ranges::count(shape, 0) != 0) return false;
  // Two indices first differ on some axis, by 1 or more; the later axes must make up for that.
  for (int first = 0; first < shape.size(); ++first) {
    if (shape[first] == 1) continue;
    StrideSum sum;
    sum.allow(strides[first], shape[first] - 2);
    std::int64_t distance = -std::abs(strides[first]);
    for (int later = first + 1; later < shape.size(); ++later) {
      sum.allow(strides[later], 2 * (shape[later] - 1));
      distance += std::abs(strides[later]) * (shape[later] - 1);
    }
    if (sum.may_equal(distance)) return true;
  }
  return false;
}

}  // namespace tilery::detail
