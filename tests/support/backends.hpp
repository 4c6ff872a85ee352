// One test body for every back end. The C++ compiler builds it for the CPU and for the emulated
// GPU, and nvcc for the real one.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>
#include <random>
#include <set>
#include <vector>

#include <tilery/tile.hpp>

#if !defined(__CUDACC__)
#include "support/emulator.hpp"
#endif

namespace support {

namespace ty = tilery;

/// Memory that is copied to the device before each launch, and back after it.
class Mirror {
 public:
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  static void synchronise([[maybe_unused]] bool to_device) {
#if defined(__CUDACC__)
    for (Mirror* mirror : live()) {
      void* host = mirror->host_.data();
      ty::detail::check_cuda(cudaMemcpy(to_device ? mirror->device_ : host,
                                        to_device ? host : mirror->device_, mirror->host_.size(),
                                        cudaMemcpyDefault));
    }
#endif
  }

 protected:
  explicit Mirror(std::size_t bytes) : host_(bytes), device_(host_.data()) {
#if defined(__CUDACC__)
    ty::detail::check_cuda(cudaMalloc(&device_, bytes));
    live().insert(this);
#endif
  }
  ~Mirror() {
#if defined(__CUDACC__)
    live().erase(this);
    cudaFree(device_);
#endif
  }

  std::vector<std::byte> host_;
  void* device_;

 private:
  static std::set<Mirror*>& live() {
    static std::set<Mirror*> mirrors;
    return mirrors;
  }
};

/// An array of exactly `size` elements, so that the sanitizers see any access beyond it.
template <class T>
class Buffer : Mirror {
 public:
  explicit Buffer(ty::int64 size, double value = 0) : Mirror(size * sizeof(T)), size_(size) {
    for (ty::int64 i = 0; i < size; ++i) set(i, value);
  }

  /// For views.
  T* data() { return static_cast<T*>(device_); }
  [[nodiscard]] ty::int64 size() const { return size_; }

  T& operator[](ty::int64 i) { return reinterpret_cast<T*>(host_.data())[i]; }
  double at(ty::int64 i) { return ty::detail::convert<double>((*this)[i]); }
  void set(ty::int64 i, double value) { (*this)[i] = ty::detail::convert<T>(value); }

  /// Whole numbers from `low` to `high`, whose sums and products are exact in any order.
  Buffer& randomise(int low, int high, unsigned seed = 1) {
    std::mt19937 random(seed);
    for (ty::int64 i = 0; i < size_; ++i)
      set(i, low + static_cast<int>(random() % (high - low + 1)));
    return *this;
  }

 private:
  ty::int64 size_;
};

// run<Threads, Cluster, Stages>(grid, kernel, arguments...), where 0 is the default.
#if defined(__CUDACC__)
struct Cuda {
  template <int Threads = 0, int Cluster = 0, int Stages = 0, class... Args>
  static void run(ty::Grid grid, const Args&... args) {
    Mirror::synchronise(true);
    ty::launch(ty::CudaTarget<Threads, Cluster, Stages>{}, grid, args...);
    Mirror::synchronise(false);
  }
};
using Backends = testing::Types<Cuda>;
#else
struct Cpu {
  template <int Threads = 0, int Cluster = 0, int Stages = 0, class... Args>
  static void run(ty::Grid grid, const Args&... args) {
    ty::launch(ty::cpu, grid, args...);
  }
};
struct Emulated {
  template <int Threads = 0, int Cluster = 0, int Stages = 0, class... Args>
  static void run(ty::Grid grid, const Args&... args) {
    emulator::launch(ty::CudaTarget<Threads, Cluster, Stages>{}, grid, args...);
  }
};
#if TILERY_DETAIL_SM90A
using Backends = testing::Types<Emulated>;
#else
using Backends = testing::Types<Cpu, Emulated>;
#endif
#endif

inline bool matches(double got, double want, double tolerance) {
  const bool close = std::isfinite(want) && std::abs(got - want) <= tolerance * std::abs(want);
  return got == want || close || (std::isnan(got) && std::isnan(want));
}

/// Checks every element against expected(i), and names the first that differs.
template <class T, class Expected>
testing::AssertionResult holds(Buffer<T>& buffer, const Expected& expected, double tolerance = 0) {
  for (ty::int64 i = 0; i < buffer.size(); ++i) {
    const double want = expected(i);
    const double got = buffer.at(i);
    if (matches(got, want, tolerance)) continue;
    return testing::AssertionFailure() << "element " << i << " is " << got << ", not " << want;
  }
  return testing::AssertionSuccess();
}

}  // namespace support

#define TILERY_BACKEND_SUITE(Name) \
  template <class Backend>         \
  struct Name : testing::Test {};  \
  TYPED_TEST_SUITE(Name, support::Backends)
