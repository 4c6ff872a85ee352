// Host time of a call from C++ on tiny GPU tensors, beside a bare launch of an empty kernel.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include <tilery/tilery.hpp>

#include "runtime/driver.hpp"
#include "runtime/gpu.hpp"
#include "runtime/gpu_kernel.hpp"

namespace {

namespace ty = tilery;
namespace cu = ty::detail::cu;
using ty::detail::check;
using ty::detail::driver;

struct Contender {
  const char* name;
  std::function<void()> call;
  std::vector<double> microseconds = {};
};

std::function<void()> bare_launch() {
  static const std::string image = ty::detail::cached_cubin(
      "extern \"C\" __global__ void empty() {}", ty::detail::device_properties(0).architecture);
  cu::Module module = nullptr;
  cu::Function empty = nullptr;
  check(driver().ModuleLoadData(&module, image.data()), "loading the empty kernel");
  check(driver().ModuleGetFunction(&empty, module, "empty"), "loading the empty kernel");
  using Launch = cu::Result (*)(cu::Function, unsigned, unsigned, unsigned, unsigned, unsigned,
                                unsigned, unsigned, ty::Stream, void**, void**);
  const auto launch = reinterpret_cast<Launch>(ty::detail::driver_function("cuLaunchKernel"));
  return
      [=] { check(launch(empty, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr), "launching"); };
}

/// Contenders take turns, in batches too short to fill the GPU's queue.
void measure(std::vector<Contender>& contenders) {
  constexpr int calls = 200;
  for (int round = 0; round < 201; ++round) {
    for (Contender& contender : contenders) {
      ty::detail::synchronize(0, nullptr);
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) contender.call();
      const std::chrono::duration<double, std::micro> taken =
          std::chrono::steady_clock::now() - start;
      if (round > 0) contender.microseconds.push_back(taken.count() / calls);
    }
  }
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void run() {
  const ty::detail::ContextScope scope(ty::detail::open_gpu(0));
  const std::vector<float> ones(256, 1);
  const auto tensor = [&] {
    return ty::Tensor::from_pointer(ones.data(), {4, 64}).to(ty::Device::cuda());
  };
  const ty::Tensor x = tensor();
  const ty::Tensor y = tensor();
  const ty::Tensor out = tensor();
  const ty::Tensor weight = y.reshape({-1}).slice(0, 0, 64);
  const auto add = ty::plan("add", {x, y});
  const auto norm = ty::plan("layer_norm", {x, weight, weight});

  std::vector<Contender> contenders = {
      {"cuLaunchKernel", bare_launch()},
      {"plan of add", [&] { add(x, y, {.out = out}); }},
      {"plan of layer_norm", [&] { norm(x, weight, weight, {.out = out}); }},
      {"add", [&] { ty::add(x, y, {.out = out}); }},
      {"add, new result", [&] { ty::add(x, y); }}};
  measure(contenders);
  std::printf("%-20s%10s%10s\n", "", "us", "over bare");
  for (const Contender& each : contenders) {
    const double time = median(each.microseconds);
    std::printf("%-20s%10.2f%10.2f\n", each.name, time, time - median(contenders[0].microseconds));
  }
}

}  // namespace

int main() {
  try {
    run();
  } catch (const ty::Error& error) {
    std::puts(error.what());
    return 1;
  }
}
