// The state of a stand-in for libcuda with two GPUs. It runs no kernel, but is as strict as the
// real one about contexts, graph capture and shared memory.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "runtime/driver_api.hpp"

namespace tilery::test {

struct FakeDriver {
  std::atomic<int> version = 13000;
  std::atomic<bool> has_pools = true;
  std::atomic<unsigned> largest_cluster = 8;
  std::atomic<int> starts = 0;
  std::atomic<int> modules = 0;
  std::atomic<int> live_allocations = 0;
  std::atomic<int> launches = 0;
  std::atomic<int> live_graphs = 0;
  std::atomic<int> graph_launches = 0;
  std::atomic<bool> capturing = false;
  std::atomic<bool> capturing_elsewhere = false;  ///< Some other stream is, in the global mode.
  std::atomic<bool> capture_invalidated = false;
};

struct FakeThread {
  std::vector<detail::cu::Context> contexts;
  int capture_mode = 0;
  detail::cu::LaunchConfig launched = {};
  detail::cu::Context launched_in = nullptr;
  std::vector<detail::cu::LaunchAttribute> attributes;
  std::function<void(void** parameters)> on_launch;
};

FakeDriver& fake_driver();
FakeThread& fake_thread();

detail::cu::Context fake_green_context(int device);

}  // namespace tilery::test
