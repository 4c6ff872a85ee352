// Each C++ function of docs/layers.md hands its options to its operator in the right order. The
// Python tests check the operators themselves.
#include "exec/on_each_device.hpp"

namespace tilery::test {
namespace {

class Layers : public OnEachDevice {
 protected:
  static Tensor shaped(const Values& numbers, const Dims& shape, DType dtype = DType::float32) {
    return astype(Tensor::from_pointer(numbers.data(), shape), dtype).to(device());
  }
};

TEST_P(Layers, Convolutions) {
  const Tensor x = shaped({1, 2, 3, 4, 5, 6}, {1, 2, 3});
  const Tensor weight = shaped({1, 10, 2, 0}, {2, 1, 2});
  EXPECT_EQ(values(conv1d(x, weight, tensor({0, 100}), {.stride = 2, .padding = 1, .groups = 2})),
            (Values{10, 32, 100, 110}));
  EXPECT_EQ(values(conv_transpose1d(x, weight, {},
                                    {.stride = 2, .padding = 2, .output_padding = 1, .groups = 2})),
            (Values{2, 20, 3, 10, 0, 12}));
}

TEST_P(Layers, Pools) {
  const Tensor x = shaped({1, 5, 2, 4, 3}, {1, 1, 5});
  const auto [greatest, places] = max_pool1d_with_indices(x, 2, {.ceil_mode = true});
  EXPECT_EQ(values(greatest), (Values{5, 4, 3}));
  EXPECT_EQ(values(places), (Values{1, 3, 4}));
  EXPECT_EQ(values(max_pool1d(x, 2, {.stride = 1, .dilation = 2})), (Values{2, 5, 3}));
  EXPECT_EQ(values(avg_pool1d(x, 2, {.padding = 1, .count_include_pad = false})),
            (Values{1, 3.5, 3.5}));
  EXPECT_EQ(values(avg_pool2d(x, {1, 5}, {.divisor_override = 2})), (Values{7.5}));
  EXPECT_EQ(values(adaptive_avg_pool1d(x, 1)), (Values{3}));
  EXPECT_EQ(values(adaptive_max_pool1d(x, 2)), (Values{5, 4}));
  EXPECT_EQ(values(adaptive_max_pool1d_with_indices(x, 2)[1]), (Values{1, 3}));
  EXPECT_EQ(values(interpolate(x, 3, {.mode = "linear", .align_corners = true})),
            (Values{1, 2, 3}));
}

TEST_P(Layers, Norms) {
  const Tensor x = shaped({1, 3, 4, 8}, {1, 2, 2});
  const Tensor mean = tensor({0, 2});
  const Tensor variance = tensor({4, 4});
  EXPECT_EQ(values(batch_norm(x, mean, variance, {}, mean, {.eps = 0})), (Values{0.5, 1.5, 3, 5}));
  const auto [y, new_mean, new_variance] =
      batch_norm_training(x, mean, variance, {}, {}, {.momentum = 0.5, .eps = 0});
  EXPECT_EQ(values(y), (Values{-1, 1, -1, 1}));
  EXPECT_EQ(values(new_mean), (Values{1, 4}));
  EXPECT_EQ(values(new_variance), (Values{3, 6}));
  EXPECT_EQ(values(group_norm(x, 2, mean, {}, {.eps = 0})), (Values{0, 0, -2, 2}));
  EXPECT_EQ(values(instance_norm(x, {}, mean, {.eps = 0})), (Values{-1, 1, 1, 3}));
}

TEST_P(Layers, Sorts) {
  const Tensor x = tensor({2, 7, 1, 7});
  EXPECT_EQ(values(sort(x, {.descending = true})[0]), (Values{7, 7, 2, 1}));
  EXPECT_EQ(values(argsort(x)), (Values{2, 0, 1, 3}));
  EXPECT_EQ(values(topk(x, 2, {.largest = false})[1]), (Values{2, 0}));
  EXPECT_EQ(values(searchsorted(sort(x)[0], 2, {.right = true})), (Values{2}));
}

TEST_P(Layers, Accumulation) {
  const Tensor x = tensor({10, 20});
  const Tensor at = tensor({1, 1}, DType::int64);
  const Tensor source = tensor({2, 3});
  EXPECT_EQ(values(index_add(x, at, source)), (Values{10, 25}));
  EXPECT_EQ(values(scatter_add(x, at, 1)), (Values{10, 22}));
  EXPECT_EQ(values(index_reduce(x, at, source, "prod")), (Values{10, 120}));
  EXPECT_EQ(values(scatter_reduce(x, at, source, "amax", {.include_self = false})),
            (Values{10, 3}));
  EXPECT_EQ(values(index_put(x, shaped({1, 1}, {1, 2}, DType::int64), source)), (Values{10, 3}));
  EXPECT_EQ(values(bincount(at, 3, source)), (Values{0, 5, 0}));
}

TEST_P(Layers, Sampling) {
  const Tensor x = tensor({0, 3, 0});
  EXPECT_EQ(values(multinomial(x, 2, 7, {.replacement = true})), (Values{1, 1}));
  EXPECT_EQ(values(sample(x, 7, {.temperature = 2.0, .top_k = 2, .top_p = 0.1})), (Values{1}));
}

INSTANTIATE_TEST_SUITE_P(Devices, Layers, testing::Values("cpu", "cuda"));

}  // namespace
}  // namespace tilery::test
