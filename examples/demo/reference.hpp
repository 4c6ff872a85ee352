// The demo's inputs, and what plain loops in double precision make of them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace demo {

using Index = std::int64_t;

/// Uniform in [-4, 4).
template <class T>
std::vector<T> noise(Index count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<T> values(count);
  for (T& value : values) value = T(static_cast<float>(random()) * 0x1p-28F - 4);
  return values;
}

template <class T>
double widen(T value) {
  return static_cast<float>(value);
}

struct Statistics {
  double sum = 0;
  double magnitudes = 0;
  double max = -INFINITY;
  double exponentials = 0;
  double variance = 0;
};

/// Of `count` values that lie `stride` apart.
template <class T>
Statistics statistics(const T* values, Index count, Index stride = 1) {
  Statistics found;
  for (Index i = 0; i < count; ++i) {
    const double value = widen(values[i * stride]);
    found.sum += value;
    found.magnitudes += std::abs(value);
    found.max = std::max(found.max, value);
    found.exponentials += std::exp(value);
  }
  for (Index i = 0; i < count; ++i) {
    const double deviation = widen(values[i * stride]) - found.sum / count;
    found.variance += deviation * deviation / count;
  }
  return found;
}

/// A right answer, and the size of the terms that float32 arithmetic rounded on the way to it.
struct Answer {
  double value = 0;
  double terms = 0;
};

}  // namespace demo
