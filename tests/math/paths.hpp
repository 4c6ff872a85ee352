// Applies a function object to arrays by every path that this program was built for: host scalars
// and SIMD batches, or under nvcc the GPU.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include <tilery/core/convert.hpp>

#if !defined(__CUDACC__)
#include <tilery/tile/cpu/simd.hpp>
#endif

namespace tilery::test {

template <class Out>
struct Path {
  std::string name;
  std::vector<Out> results;
};

#if defined(__CUDACC__)
template <class F, class Out, class... In>
__global__ void map_kernel(int n, Out* out, const In*... in) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = static_cast<Out>(F{}(in[i]...));
}

template <class T>
struct OnGpu {
  T* data = nullptr;

  explicit OnGpu(const std::vector<T>& values) {
    EXPECT_EQ(cudaMalloc(&data, values.size() * sizeof(T)), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyDefault),
              cudaSuccess);
  }
  OnGpu(const OnGpu&) = delete;
  ~OnGpu() { cudaFree(data); }
};

template <class F, class Out, class... In>
std::vector<Path<Out>> by_every_path(const std::vector<In>&... in) {
  std::vector<Out> results(std::min({in.size()...}));
  const int n = static_cast<int>(results.size());
  const OnGpu<Out> out(results);
  map_kernel<F, Out, In...><<<(n + 255) / 256, 256>>>(n, out.data, OnGpu<In>(in).data...);
  EXPECT_EQ(cudaMemcpy(results.data(), out.data, n * sizeof(Out), cudaMemcpyDefault), cudaSuccess);
  return {{"GPU", results}};
}
#else
template <class F, class Out, class... In>
std::vector<Path<Out>> by_every_path(const std::vector<In>&... in) {
  const int64 n = std::min({std::ssize(in)...});
  std::vector<Path<Out>> paths{{"scalars", std::vector<Out>(n)}, {"vectors", std::vector<Out>(n)}};
  for (int64 i = 0; i < n; ++i) paths[0].results[i] = static_cast<Out>(F{}(in[i]...));
  detail::simd::map(F{}, n, paths[1].results.data(), in.data()...);
  return paths;
}
#endif

/// Equal with the same sign of zero, or both NaN.
inline bool identical(long double a, long double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Checks `right(result, operands...)` everywhere, and reports the first element that is wrong.
template <class F, class Out, class Right, class... In>
void expect_each(const std::string& name, Right right, const std::vector<In>&... in) {
  for (const auto& [path, results] : by_every_path<F, Out>(in...)) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (right(results[i], in[i]...)) continue;
      testing::Message operands;
      ((operands << " " << detail::convert<double>(in[i])), ...);
      ADD_FAILURE() << name << " of" << operands << " is " << detail::convert<double>(results[i])
                    << " by " << path << " (" << sizeof(Out) << " bytes, element " << i << ")";
      break;
    }
  }
}

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0, 1, 2, 3, 7, 31, 32, 64, Limits::max(), Limits::min()};
  if constexpr (detail::is_float<T>) {
    values.insert(values.end(),
                  {0.5, 1.5, 2.5, 0.1F, Limits::denorm_min(), Limits::min() / 2, Limits::epsilon(),
                   1 / Limits::epsilon() + 1, 1 - Limits::epsilon() / 2, Limits::infinity(),
                   Limits::quiet_NaN()});
  }
  for (const T value : std::vector<T>(values))
    values.push_back(
        static_cast<T>(-static_cast<detail::If<detail::is_float<T>, T, uint64>>(value)));
  return values;
}

/// Special values, arbitrary bit patterns, and even spreads at the scales where functions change.
template <class T>
std::vector<T> samples(int count, unsigned seed = 0) {
  std::vector<T> values = special_values<T>();
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> unit(-1, 1);
  constexpr double scales[] = {0.01, 1, 2, 8, 110, 1100, 1e5};
  for (int i = 0; std::ssize(values) < count; ++i) {
    const auto bits = static_cast<detail::Bits<sizeof(T)>>(random());
    values.push_back(i % 8 == 7 ? detail::bit_cast<T>(bits)
                                : detail::convert<T>(unit(random) * scales[i % 8]));
  }
  return values;
}

/// Two arrays that hold every pair of special values, and then samples.
template <class T>
struct Pairs {
  std::vector<T> a = samples<T>(5001, 1);
  std::vector<T> b = samples<T>(5001, 2);

  Pairs() {
    for (const T x : special_values<T>()) {
      for (const T y : special_values<T>()) {
        a.push_back(x);
        b.push_back(y);
      }
    }
  }
};

}  // namespace tilery::test
