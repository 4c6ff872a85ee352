// The same model in plain loops over doubles, one sequence at a time.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "model.hpp"

namespace llama {

class Reference {
 public:
  using Vector = std::vector<double>;

  /// The model is float64, on the CPU.
  explicit Reference(Model model) : model_(std::move(model)) {}

  /// The logits of the token that follows.
  Vector step(Index token) {
    const double* embedded = model_.embedding.data<double>() + (token * width);
    Vector x(embedded, embedded + width);
    for (Index index = 0; index < layer_count; ++index) {
      const Layer& layer = model_.layers[index];
      std::vector<Vector>& seen = seen_[index];
      seen.push_back(times(layer.queries_keys_values, normed(x, layer.attention_norm)));
      rotate(seen.back(), static_cast<double>(seen.size() - 1));
      add(x, times(layer.attention_out, attention(seen)));

      const Vector h = normed(x, layer.mlp_norm);
      const Vector gate = times(layer.gate, h);
      Vector up = times(layer.up, h);
      for (Index i = 0; i < hidden; ++i) up[i] *= gate[i] / (1 + std::exp(-gate[i]));
      add(x, times(layer.down, up));
    }
    return times(model_.head, normed(x, model_.norm));
  }

 private:
  static double dot(const double* a, const double* b, Index count) {
    return std::inner_product(a, a + count, b, 0.0);
  }

  static void add(Vector& x, const Vector& y) {
    std::ranges::transform(x, y, x.begin(), std::plus());
  }

  static Vector times(const ty::Tensor& matrix, const Vector& x) {
    Vector y(matrix.shape(0));
    for (Index row = 0; row < std::ssize(y); ++row) {
      y[row] = dot(matrix.data<double>() + (row * std::ssize(x)), x.data(), std::ssize(x));
    }
    return y;
  }

  static Vector normed(Vector x, const ty::Tensor& weight) {
    const double rms = std::sqrt((dot(x.data(), x.data(), width) / width) + 1e-6);
    for (Index i = 0; i < width; ++i) x[i] *= weight.data<double>()[i] / rms;
    return x;
  }

  static void rotate(Vector& all, double position) {
    for (Index head = 0; head < heads + key_heads; ++head) {
      for (Index i = 0; i < head_size / 2; ++i) {
        const double angle =
            position / std::pow(rotary_base, 2 * static_cast<double>(i) / head_size);
        double& low = all[(head * head_size) + i];
        double& high = all[(head * head_size) + i + (head_size / 2)];
        std::tie(low, high) = std::pair((low * std::cos(angle)) - (high * std::sin(angle)),
                                        (high * std::cos(angle)) + (low * std::sin(angle)));
      }
    }
  }

  /// Of the latest token.
  static Vector attention(const std::vector<Vector>& seen) {
    Vector mixed(width);
    for (Index head = 0; head < heads; ++head) {
      const Index query = head * head_size;
      const Index key = (heads + (head / (heads / key_heads))) * head_size;
      const Index value = key + (key_heads * head_size);
      double total = 0;
      for (const Vector& earlier : seen) {
        const double score = dot(&seen.back()[query], &earlier[key], head_size);
        const double weight = std::exp(score / std::sqrt(head_size));
        total += weight;
        for (Index i = 0; i < head_size; ++i) mixed[query + i] += weight * earlier[value + i];
      }
      for (Index i = 0; i < head_size; ++i) mixed[query + i] /= total;
    }
    return mixed;
  }

  Model model_;
  /// For each layer and token, its queries, keys and values.
  std::array<std::vector<Vector>, layer_count> seen_;
};

}  // namespace llama
