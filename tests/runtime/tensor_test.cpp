// Tensors on the host: making them, viewing them and refusing what cannot be.
#include <tilery/tensor.hpp>

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <vector>

#include "runtime/memory.hpp"
#include "runtime/strides.hpp"
#include "support/errors.hpp"

namespace tilery {
namespace {

using test::throws;

Tensor ramp(const Dims& shape) {
  Tensor tensor = Tensor::empty(shape, DType::int32);
  std::iota(tensor.data<int>(), tensor.data<int>() + tensor.size(), 0);
  return tensor;
}

std::int64_t offset_of(std::int64_t index, const Dims& shape, const Dims& strides) {
  std::int64_t offset = 0;
  for (int axis = shape.size() - 1; axis >= 0; index /= shape[axis--]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

std::vector<int> elements(const Tensor& tensor) {
  std::vector<int> values;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    values.push_back(tensor.data<int>()[offset_of(i, tensor.shape(), tensor.strides())]);
  }
  return values;
}

TEST(Tensor, IsContiguousAndAlignedWhenMade) {
  const Tensor x = Tensor::empty({2, 3, 4}, DType::bfloat16);
  EXPECT_EQ(x.strides(), (Dims{12, 4, 1}));
  EXPECT_EQ(x.shape(-1), 4);
  EXPECT_EQ(x.bytes(), 48);
  EXPECT_TRUE(x.is_contiguous());
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.data()) % 64, 0U);
  EXPECT_EQ(Tensor::empty({}).size(), 1);
  EXPECT_EQ(Tensor::empty({3, 0}).size(), 0);
  EXPECT_FALSE(Tensor().defined());
}

TEST(Tensor, ViewsKeepTheMemoryAlive) {
  auto memory = std::make_shared<int[]>(6);
  const std::weak_ptr<int[]> watcher = memory;
  Tensor view =
      Tensor::from_pointer(memory.get(), {6}, {1}, DType::int32, {}, memory).slice(0, 1, 3);
  memory.reset();
  EXPECT_FALSE(watcher.expired());
  view = Tensor();
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, SlicesAsPythonDoes) {
  const Tensor x = ramp({2, 5});
  EXPECT_EQ(elements(x.slice(1, 1, 5, 2)), (std::vector{1, 3, 6, 8}));
  EXPECT_EQ(elements(x.slice(-1, -2, 99)), (std::vector{3, 4, 8, 9}));
  EXPECT_EQ(x.slice(1, 4, 2).shape(), (Dims{2, 0}));
  EXPECT_EQ(elements(x.slice(0, 1, 2, INT64_MAX)), (std::vector{5, 6, 7, 8, 9}));
}

TEST(Tensor, PermutesAndReshapesWithoutCopying) {
  const Tensor x = ramp({2, 3});
  EXPECT_EQ(elements(x.permute({1, 0})), (std::vector{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(x.reshape({-1, 1, 2}).shape(), (Dims{3, 1, 2}));
  EXPECT_EQ(x.reshape({6}).data(), x.data());
  EXPECT_EQ(ramp({0, 3}).reshape({-1, 7}).shape(), (Dims{0, 7}));
}

TEST(Tensor, ReshapeIsAViewExactlyWhenSomeStridesServe) {
  const std::vector<Dims> shapes = {{24},      {4, 6},        {6, 4},       {2, 3, 4}, {3, 1, 8},
                                    {2, 2, 6}, {1, 12, 2, 1}, {2, 2, 2, 3}, {4, 3, 2}};
  std::mt19937 random(1);
  int views = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Dims& shape = shapes[random() % shapes.size()];
    const Dims& wanted = shapes[random() % shapes.size()];
    Dims strides = row_major_strides(shape);
    const std::int64_t factor = static_cast<std::int64_t>(random() % 5) - 2;
    for (int axis = static_cast<int>(random() % 4); axis < shape.size(); ++axis) {
      strides[axis] *= factor;
    }
    // The only strides that can serve are the offsets of one step along each new axis.
    Dims only = row_major_strides(wanted);
    for (std::int64_t& stride : only) stride = offset_of(stride % 24, shape, strides);
    const auto serves = [&](const Dims& candidate) {
      for (int i = 0; i < 24; ++i) {
        if (offset_of(i, wanted, candidate) != offset_of(i, shape, strides)) return false;
      }
      return true;
    };
    const auto found = detail::reshaped_strides(shape, strides, wanted);
    ASSERT_EQ(found.has_value(), serves(only)) << to_string(shape) << to_string(strides);
    ASSERT_TRUE(!found || serves(*found));
    views += found ? 1 : 0;
  }
  EXPECT_GT(views, 1000);
  EXPECT_LT(views, 2900);
}

TEST(Tensor, MemorySpanCoversNegativeStrides) {
  const Tensor x = ramp({3, 4});
  const detail::MemorySpan span = detail::memory_span(x.as_strided({3, 2}, {-4, 2}, 8));
  EXPECT_EQ(span.begin, x.data());
  EXPECT_EQ(span.bytes, 44U);
}

TEST(Tensor, RefusesBadInputByName) {
  const Tensor x = ramp({2, 3});
  EXPECT_TRUE(throws([] { Tensor::empty({2, -1}); }, "(2, -1)"));
  EXPECT_TRUE(throws([] { Tensor::empty({1L << 40, 1L << 40}); }, "2^60"));
  EXPECT_TRUE(throws([] { Tensor::empty(std::vector<int>(17, 1)); }, "at most 16 axes"));
  EXPECT_TRUE(throws([] { Tensor::from_pointer(nullptr, {2}, DType::int8); }, "null"));
  EXPECT_TRUE(throws(
      [&] { Tensor::from_pointer(static_cast<char*>(x.data()) + 1, {2}, DType::int32); }, "of 4"));
  EXPECT_TRUE(throws([&] { (void)x.data<float>(); }, "holds int32", Error::Kind::type));
  EXPECT_TRUE(throws([&] { (void)x.shape(2); }, "axis 2 is out of range"));
  EXPECT_TRUE(throws([&] { (void)x.slice(0, 0, 1, 0); }, "step"));
  EXPECT_TRUE(throws([&] { (void)x.permute({0, 0}); }, "named once"));
  EXPECT_TRUE(throws([&] { (void)x.reshape({4, -1}); }, "(4, -1)"));
  EXPECT_TRUE(throws([&] { (void)x.reshape({-1, -1}); }, "(-1, -1)"));
  EXPECT_TRUE(throws([&] { (void)x.permute({1, 0}).reshape({6}); }, "no view"));
}

TEST(Tensor, AMoveLeavesItUndefinedAndThenItHasNoViews) {
  std::vector<Tensor> tensors = {Tensor::empty({2, 3})};
  const void* data = tensors[0].data();
  const Tensor moved = std::move(tensors[0]);
  EXPECT_EQ(moved.data(), data);
  EXPECT_FALSE(tensors[0].defined());
  EXPECT_EQ(tensors[0].data(), nullptr);
  EXPECT_TRUE(throws([&] { (void)tensors[0].slice(0, 0, 1); }, "slice: the tensor is undefined"));
  EXPECT_TRUE(throws([] { (void)Tensor().reshape({0}); }, "reshape: the tensor is undefined"));
}

TEST(Names, RoundTrip) {
  EXPECT_EQ(Device::parse("cuda:3"), Device::cuda(3));
  EXPECT_EQ(to_string(Device::parse("cuda")), "cuda:0");
  EXPECT_EQ(Device::parse("cpu"), Device());
  for (const char* text : {"cuda:", "cuda:-1", "cuda:1x", "gpu", "cuda:99999999999"}) {
    EXPECT_TRUE(throws([&] { Device::parse(text); }, text));
  }
  EXPECT_EQ(parse_dtype("float8_e5m2"), DType::float8_e5m2);
  EXPECT_TRUE(throws([] { parse_dtype("complex64"); }, "complex64", Error::Kind::type));
}

}  // namespace
}  // namespace tilery
