// Greedy decoding. Every tensor keeps its shape and address, and the tokens and their positions
// stay on the device, so each step is the same list of kernels.
#pragma once

#include <limits>
#include <tuple>
#include <utility>

#include "model.hpp"

namespace llama {

using ty::Expr;

/// Turns element i of each head with element i + head_size / 2, by `angle`.
inline Expr rotary(const Expr& x, const Expr& angle) {
  const Expr low = x.slice(-1, 0, head_size / 2);
  const Expr high = x.slice(-1, head_size / 2, head_size);
  const Expr cos = ty::cos(angle);
  const Expr sin = ty::sin(angle);
  return ty::astype(ty::concat({(low * cos) - (high * sin), (high * cos) + (low * sin)}, -1),
                    x.dtype());
}

inline const auto project = ty::fuse(
    [](Expr x, Expr norm, Expr weight, Expr position, Expr frequencies) {
      const Expr all =
          ty::linear(ty::rms_norm(x, norm), weight).reshape({x.shape(0), -1, 1, head_size});
      const Expr angle = position.reshape({-1, 1, 1, 1}) * frequencies;
      return std::tuple(rotary(all.slice(1, 0, heads), angle),
                        rotary(all.slice(1, heads, heads + key_heads), angle),
                        all.slice(1, heads + key_heads, all.shape(1)));
    },
    "project");

/// With the caches as its `out`, this writes only their new rows. All sequences are at one
/// position.
inline const auto remember = ty::fuse(
    [](Expr keys, Expr values, Expr key, Expr value, Expr position) {
      const Expr slot = position.slice(0, 0, 1);
      return std::pair(ty::index_copy(keys, slot, key, {.axis = 2}),
                       ty::index_copy(values, slot, value, {.axis = 2}));
    },
    "remember");

inline const auto attend = ty::fuse(
    [](Expr x, Expr q, Expr keys, Expr values, Expr position, Expr weight) {
      const Expr mixed = ty::attention(q, keys, values, {.key_lengths = position + 1});
      return x + ty::linear(mixed.reshape(x.shape()), weight);
    },
    "attend");

inline const auto swiglu = ty::fuse(
    [](Expr x, Expr norm, Expr gate, Expr up, Expr down) {
      const Expr h = ty::rms_norm(x, norm);
      return x + ty::linear(ty::silu(ty::linear(h, gate)) * ty::linear(h, up), down);
    },
    "swiglu");

inline const auto choose = ty::fuse(
    [](Expr x, Expr norm, Expr head) {
      const Expr logits = ty::astype(ty::linear(ty::rms_norm(x, norm), head), ty::DType::float32);
      return std::pair(logits, ty::argmax(logits, {.axis = -1}));
    },
    "choose");

class Decoder {
 public:
  /// One sequence starts from each of `first_tokens`, and may take `capacity` steps.
  Decoder(Model model, const std::vector<Index>& first_tokens, Index capacity)
      : model_(std::move(model)) {
    using ty::DType;
    const DType dtype = model_.head.dtype();
    const ty::Device device = model_.head.device();
    const Index batch = std::ssize(first_tokens);
    const auto blank = [&](const ty::Dims& shape) {
      const auto nan = [](Index /*i*/) { return std::numeric_limits<double>::quiet_NaN(); };
      return make_tensor(shape, dtype, device, nan);
    };
    tokens = make_tensor({batch}, DType::int64, device, [&](Index i) { return first_tokens[i]; });
    logits = ty::Tensor::empty({batch, vocabulary}, DType::float32, device);
    position_ = make_tensor({batch}, DType::int32, device, [](Index /*i*/) { return 0; });
    frequencies_ = make_tensor({head_size / 2}, DType::float32, device, [](Index i) {
      return std::pow(rotary_base, -2 * static_cast<double>(i) / head_size);
    });
    x_ = blank({batch, width});
    attended_ = blank({batch, width});
    q_ = blank({batch, heads, 1, head_size});
    k_ = blank({batch, key_heads, 1, head_size});
    v_ = blank(k_.shape());
    const ty::Dims cache = {batch, key_heads, capacity, head_size};
    for (Index layer = 0; layer < layer_count; ++layer) {
      caches_.emplace_back(blank(cache), blank(cache));
    }
  }

  /// Replaces each token by the next.
  void step(ty::Stream stream) const {
    ty::take(model_.embedding, tokens, {.out = x_, .stream = stream});
    for (Index index = 0; index < layer_count; ++index) {
      const Layer& layer = model_.layers[index];
      const auto& [keys, values] = caches_[index];
      project(x_, layer.attention_norm, layer.queries_keys_values, position_, frequencies_,
              {.out = {q_, k_, v_}, .stream = stream});
      remember(keys, values, k_, v_, position_, {.out = {keys, values}, .stream = stream});
      attend(x_, q_, keys, values, position_, layer.attention_out,
             {.out = attended_, .stream = stream});
      swiglu(attended_, layer.mlp_norm, layer.gate, layer.up, layer.down,
             {.out = x_, .stream = stream});
    }
    choose(x_, model_.norm, model_.head, {.out = {logits, tokens}, .stream = stream});
    ty::add(position_, 1, {.out = position_, .stream = stream});
  }

  ty::Tensor tokens;
  ty::Tensor logits;  ///< That the tokens were chosen by.

 private:
  Model model_;
  ty::Tensor position_;
  ty::Tensor frequencies_;
  ty::Tensor x_;
  ty::Tensor attended_;
  ty::Tensor q_;
  ty::Tensor k_;
  ty::Tensor v_;
  std::vector<std::pair<ty::Tensor, ty::Tensor>> caches_;
};

}  // namespace llama
