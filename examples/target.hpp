// What the examples share: a GPU when nvcc builds them and else the CPU, arrays there, and a check.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <tilery/tile.hpp>

namespace ty = tilery;

namespace example {

#if defined(__CUDACC__)
constexpr auto target(auto... options) { return ty::cuda(nullptr, options...); }

inline void expect(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}
inline void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  expect(cudaMalloc(&memory, bytes));
  return memory;
}
inline void release(void* memory) { cudaFree(memory); }
inline void copy(void* to, const void* from, std::size_t bytes) {
  expect(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}
inline int processors() {
  int count = 0;
  expect(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
  return count;
}
#else
constexpr auto target(auto... /*options*/) { return ty::cpu; }

inline void* allocate(std::size_t bytes) { return ::operator new(bytes); }
inline void release(void* memory) { ::operator delete(memory); }
inline void copy(void* to, const void* from, std::size_t bytes) {
  std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
}
inline int processors() {
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}
#endif

/// An array on the target, with a copy on the host to check against.
template <class T>
class Array {
 public:
  /// Element i is value(i).
  template <class F>
  Array(ty::int64 size, F value) : host_(size), device_(allocate(size * sizeof(T)), release) {
    for (ty::int64 i = 0; i < size; ++i) host_[i] = static_cast<T>(value(i));
    copy(data(), host_.data(), size * sizeof(T));
  }
  explicit Array(ty::int64 size) : Array(size, [](ty::int64) { return 0.0F; }) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(device_.get()); }
  [[nodiscard]] ty::int64 size() const { return static_cast<ty::int64>(host_.size()); }
  double operator[](ty::int64 i) const { return static_cast<float>(host_[i]); }
  void fetch() { copy(host_.data(), data(), host_.size() * sizeof(T)); }

 private:
  std::vector<T> host_;
  std::unique_ptr<void, void (*)(void*)> device_;
};

/// Values spread evenly over [-2, 2), by a hash of their position.
inline auto noise(ty::uint64 seed) {
  return [seed](ty::uint64 i) {
    i = (i + (seed << 40)) * 0x9e3779b97f4a7c15;
    i = (i ^ i >> 29) * 0x9e3779b97f4a7c15;
    return static_cast<float>(i >> 40) / (1 << 22) - 2;
  };
}

/// Whether to time the shapes of the benchmark in place of small, ragged ones.
inline bool large(int argc, char** argv) {
  return argc > 1 && std::string_view(argv[1]) == "--large";
}

/// Promises whole 16-byte vectors, so that a GPU kernel has no code for ragged ones.
template <class View>
auto vectorised(const View& view) {
  constexpr int elements = 16 / sizeof(typename View::value_type);
  return ty::aligned<elements>(ty::divisible<elements>(view));
}

inline std::string label(const char* name, ty::int64 rows, ty::int64 cols) {
  return std::string(name) + " " + std::to_string(rows) + "x" + std::to_string(cols);
}

/// An element may be off by `absolute` plus `relative` times its right value.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// Prints the time if result[i] is expected(i), and else exits. Of a large result it takes a
/// sample.
template <class T, class F>
void check(const std::string& name, double milliseconds, Array<T>& result, F expected,
           Tolerance tolerance = {}) {
  result.fetch();
  const ty::int64 step = result.size() < 1000000 ? 1 : result.size() / 2000 | 1;
  for (ty::int64 i = result.size() - 1; i >= 0; i -= step) {
    const double want = expected(i);
    if (std::abs(result[i] - want) <= tolerance.absolute + tolerance.relative * std::abs(want)) {
      continue;
    }
    std::printf("%s: element %ld is %g, not %g\n", name.c_str(), i, result[i], want);
    std::exit(1);
  }
  std::printf("%-36s right, %10.1f us\n", name.c_str(), 1000 * milliseconds);
}

}  // namespace example
