// The code that the manual shows of the compiled library.
#include <gtest/gtest.h>

#include <iostream>

#include <tilery/tilery.hpp>

#include "support/gpu.hpp"

namespace ty = tilery;

namespace {

ty::Tensor filled(const ty::Dims& shape, float value) {
  const ty::Tensor result = ty::Tensor::empty(shape);
  std::fill_n(result.data<float>(), result.size(), value);
  return result;
}

float first(const ty::Tensor& x) {
  return *ty::astype(x, ty::DType::float32).to(ty::Device::cpu()).data<float>();
}

const ty::Stream stream = nullptr;

TEST(CppPage, Tensors) {
  std::vector<float> values = {1, 2, 3, 4, 5, 6};
  const ty::Tensor matrix = ty::Tensor::from_pointer(values.data(), {2, 3});
  const ty::Device device = ty::cuda_device_count() > 0 ? ty::Device::cuda() : ty::Device::cpu();
  const ty::Tensor sums = ty::sum(matrix.to(device), {.axis = 1}).to(ty::Device::cpu());
  const float second = sums.data<float>()[1];
  EXPECT_EQ(second, 15);
}

TEST(OperatorsPage, Calls) {
  const ty::Tensor x = filled({2, 3, 4}, 2), z = filled({2, 3, 4}, 0), row = filled({4}, 7);
  const ty::Tensor weight = filled({4}, 3), bias = filled({4}, 1), bounds = filled({4}, 5);
  const ty::Tensor image = filled({1, 2, 4, 4}, 1), filters = filled({3, 2, 3, 3}, 1);
  ty::Tensor y = ty::sum(x, {.axis = {0, 2}, .keepdims = true});
  ty::rms_norm(x, weight, {.eps = 1e-5, .out = z, .stream = stream});
  ty::layer_norm(x, {}, bias);
  ty::clamp(x, {.min = 0, .max = bounds});
  ty::conv2d(image, filters, {}, {.stride = 2, .padding = {1, 0}});
  ty::copy(row, z.slice(0, 0, 1));
  EXPECT_EQ(y.shape(), (ty::Dims{1, 3, 1}));
  EXPECT_EQ(first(y), 16);
  EXPECT_EQ(first(z), 7);
  EXPECT_NEAR(first(z.slice(0, 1, 2)), 3, 1e-4);
}

TEST(OperatorsPage, Fusion) {
  const ty::Tensor x = filled({2, 4}, 2), residual = filled({2, 4}, 2), weight = filled({4}, 3);
  auto add_norm = ty::fuse([](ty::Expr x, ty::Expr residual, ty::Expr weight) {
    ty::Expr h = x + residual;
    return std::pair(ty::rms_norm(h, weight), h);
  });
  auto [normed, h] = add_norm(x, residual, weight);
  add_norm(x, residual, weight, {.out = {normed, h}, .stream = stream});
  EXPECT_NEAR(first(normed), 3, 1e-4);
  EXPECT_EQ(first(h), 4);
}

TEST(PlansPage, Plans) {
  TILERY_NEEDS_GPU();
  const auto on_gpu = [](const ty::Tensor& x) {
    return ty::astype(x, ty::DType::bfloat16).to(ty::Device::cuda());
  };
  const int rows = 2;
  const ty::Tensor x = on_gpu(filled({rows, 4096}, 2)), y = on_gpu(filled({rows, 4096}, 0));
  const ty::Tensor weight = on_gpu(filled({4096}, 3));
  const ty::Spec spec = {{rows, 4096}, ty::DType::bfloat16, ty::Device::cuda()};
  auto norm = ty::plan("rms_norm", {spec, weight, 1e-5}, {.tune = true});
  norm(x, weight, {.out = y, .stream = stream});

  auto fused = ty::plan(ty::fuse([](ty::Expr x) { return ty::softmax(x * 0.125); }), {spec});
  std::cout << fused.kernels.size() << fused;
  EXPECT_EQ(first(y), 3);
  EXPECT_EQ(fused.kernels.size(), 1U);
}

TEST(KernelsPage, FromCpp) {
  const char* source = R"(template <int Size>
    struct Scale {
      TILERY_KERNEL void operator()(auto block, auto x, auto y, float factor) const {
        block.store(y, factor * block.load(x, ty::shape<Size>, block.id(0)), block.id(0));
      }
    };)";
  const ty::Tensor x = filled({5000}, 6), y = filled({5000}, 0);
  const ty::Kernel scale(source, "Scale<1024>");
  scale({.grid = {5}, .stream = stream}, x, y, 0.5f);
  EXPECT_EQ(first(y.slice(0, 4999, 5000)), 3);
}

}  // namespace
