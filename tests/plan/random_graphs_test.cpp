// Seeded random functions give, fused, exactly what they give one operator at a time. The values
// are integers, so no order of summing can excuse a difference.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include <tilery/fuse.hpp>
#include <tilery/operators.hpp>

#include "guarantees.hpp"
#include "support/gpu.hpp"
#include "support/sampling.hpp"

namespace tilery::test {
namespace {

Tensor compact(const Tensor& x) {
  const Tensor result = Tensor::empty(x.shape(), x.dtype());
  copy(x, result);
  return result;
}
Expr compact(const Expr& x) { return x; }

Expr reversed(const Expr& x, int axis) { return x.slice(axis, -1, -x.shape(axis) - 1, -1); }
Tensor reversed(const Tensor& x, int axis) {
  Dims strides = x.strides();
  strides[axis] = -strides[axis];
  return x.as_strided(x.shape(), strides, (x.shape(axis) - 1) * x.stride(axis));
}

/// Makes the same choices for Tensors as for Exprs.
template <class X>
class RandomFunction {
 public:
  RandomFunction(unsigned seed, std::span<const X> inputs)
      : random_(seed), values_(inputs.begin(), inputs.end()) {}

  std::vector<X> results() {
    for (int steps = 2 + below(60); steps > 0; --steps) values_.push_back(step(recent()));
    std::vector<X> chosen = {values_.back()};
    for (int more = below(4); more > 0; --more) chosen.push_back(recent());
    return chosen;
  }

 private:
  int below(std::int64_t limit) { return static_cast<int>(random_() % limit); }

  X recent() { return values_[values_.size() - 1 - below(below(3) == 0 ? values_.size() : 3)]; }

  X partner(const X& x) {
    for (int tries = 0; tries < 12; ++tries) {
      X other = recent();
      const auto fits = [](std::int64_t a, std::int64_t b) { return a == b || a == 1 || b == 1; };
      if (std::ranges::equal(x.shape(), other.shape(), fits)) return other;
    }
    return x;
  }

  X reshaped(const X& x) {
    std::int64_t rest = detail::element_count(x.shape());
    Dims shape = {1, 1, 1};
    for (int factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[below(3)] *= factor;
    }
    return compact(x).reshape(shape);
  }

  /// Small enough that float64 adds products of them exactly.
  static X real(const X& x) { return astype(remainder(x, 100), DType::float64); }

  X multiplied(const X& x) {
    const X other = partner(x);
    const X right = other.shape(2) == x.shape(2) ? real(other) : real(x);
    return astype(matmul(real(x), right.permute({0, 2, 1})), DType::int64);
  }

  X convolved(const X& x) {
    const X filters = compact(real(x).permute({1, 0, 2}).slice(2, 0, 2));
    const Conv2dOptions options = {.stride = {1 + below(2), 1}, .padding = {0, below(2)}};
    const Dims shape = {x.shape(1), x.shape(0), 1, -1};
    return astype(conv2d(real(x), filters.reshape(shape), {}, options), DType::int64);
  }

  /// Every value has rank 3.
  X step(const X& x) {
    const int axis = below(3);
    const Dims axes = below(3) == 0 ? Dims{axis, (axis + 1) % 3} : Dims{axis};
    const std::int64_t extent = x.shape(axis);
    const bool small = detail::element_count(x.shape()) < 300;
    switch (below(19)) {
      case 0:
      case 1:
        return sum(x, {.axis = axes, .keepdims = true});
      case 2:
        return sub(x, max(x, {.axis = axes, .keepdims = true}));
      case 3:
        return argmax(x, {.axis = axes, .keepdims = true});
      case 4:
        return cumsum(x, axis);
      case 5:
        return reshaped(x);
      case 6:
        return x.permute({axis, (axis + 2) % 3, (axis + 1) % 3});
      case 7:
        return x.slice(axis, below(extent), extent, 1 + (extent % 2));
      case 8:
        return reversed(x, axis);
      case 9:
        return small ? concat({x, neg(x)}, axis) : neg(x);
      case 10:
        return take(x, remainder(compact(values_[2]).reshape({-1}), extent), {.axis = axis});
      case 11:
        return astype(astype(mul(x, 37), DType::int8), DType::int64);
      case 12:
        return bitwise_xor(x, partner(x));
      case 13:
      case 14:
        return small && x.shape(1) < 20 ? multiplied(x) : neg(x);
      case 15:
        return small && x.shape(1) < 20 ? convolved(x) : neg(x);
      default:
        return add(x, partner(x));
    }
  }

  std::mt19937 random_;
  std::vector<X> values_;
};

std::vector<std::int64_t> elements(const Tensor& x) {
  const Tensor flat = compact(x.to(Device::cpu()));
  return {flat.data<std::int64_t>(), flat.data<std::int64_t>() + flat.size()};
}

void check_random_functions(Device device, unsigned count) {
  std::vector<Tensor> inputs;
  std::vector<Tensor> moved;
  std::minstd_rand random(1);
  for (const Dims& shape : {Dims{4, 6, 6}, Dims{6, 6, 4}, Dims{1, 1, 6}}) {
    const Tensor x = Tensor::empty(shape, DType::int64);
    std::generate_n(x.data<std::int64_t>(), x.size(), [&] { return random() % 100; });
    const Dims order = inputs.size() == 1 ? Dims{2, 0, 1} : Dims{0, 1, 2};
    inputs.push_back(x.permute(order));
    moved.push_back(x.to(device).permute(order));
  }
  const std::array<detail::Argument, 3> arguments = {moved.data(), &moved[1], &moved[2]};
  for (unsigned seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const auto function = detail::make_function("random", 3, [seed](std::span<const Expr> given) {
      return RandomFunction<Expr>(seed, given).results();
    });
    programs_of(*function, inputs);
    const std::vector<Tensor> expected = RandomFunction<Tensor>(seed, inputs).results();
    std::vector<Tensor> actual(expected.size());
    detail::invoke(*function, arguments, actual, nullptr);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(actual[i].shape(), expected[i].shape());
      EXPECT_EQ(elements(actual[i]), elements(expected[i]));
    }
  }
}

TEST(RandomGraphs, OnTheCpu) { check_random_functions(Device::cpu(), sampled(1000)); }

TEST(RandomGraphs, OnAGpu) {
  TILERY_NEEDS_GPU();
  check_random_functions(Device::cuda(), 15);
}

}  // namespace
}  // namespace tilery::test
