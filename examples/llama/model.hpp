// The sizes and the random weights of a small model in Llama's style.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include <tilery/tilery.hpp>

namespace ty = tilery;

namespace llama {

using Index = std::int64_t;

constexpr Index vocabulary = 500;
constexpr Index width = 256;
constexpr Index hidden = 688;
constexpr Index head_size = 64;
constexpr Index heads = width / head_size;
constexpr Index key_heads = 2;
constexpr Index layer_count = 2;
constexpr double rotary_base = 10000;

/// Each matrix is (out, in).
struct Layer {
  ty::Tensor attention_norm;
  ty::Tensor queries_keys_values;
  ty::Tensor attention_out;
  ty::Tensor mlp_norm;
  ty::Tensor gate;
  ty::Tensor up;
  ty::Tensor down;
};

struct Model {
  ty::Tensor embedding;
  std::vector<Layer> layers;
  ty::Tensor norm;
  ty::Tensor head;
};

/// Element i of the result is `element(i)`, rounded to `dtype`.
ty::Tensor make_tensor(const ty::Dims& shape, ty::DType dtype, ty::Device device, auto element) {
  const ty::Tensor x = ty::Tensor::empty(shape, ty::DType::float64);
  for (Index i = 0; i < x.size(); ++i) x.data<double>()[i] = static_cast<double>(element(i));
  return ty::astype(x, dtype).to(device);
}

/// The same numbers on every device. They are exact in bfloat16, and so in any wider dtype.
inline Model random_model(ty::DType dtype, ty::Device device) {
  std::mt19937 random(1);
  const auto draw = [&](const ty::Dims& shape, double mean, double deviation) {
    std::normal_distribution normal(mean, deviation);
    const auto next = [&](Index /*i*/) { return normal(random); };
    return ty::astype(make_tensor(shape, ty::DType::bfloat16, {}, next), dtype).to(device);
  };
  const auto norm = [&] { return draw({width}, 1, 0.1); };
  const auto matrix = [&](Index out, Index in) { return draw({out, in}, 0, 1 / std::sqrt(in)); };
  Model model{draw({vocabulary, width}, 0, 1), {}, norm(), matrix(vocabulary, width)};
  for (Index layer = 0; layer < layer_count; ++layer) {
    model.layers.push_back({norm(), matrix((heads + (2 * key_heads)) * head_size, width),
                            matrix(width, width), norm(), matrix(hidden, width),
                            matrix(hidden, width), matrix(width, hidden)});
  }
  return model;
}

}  // namespace llama
