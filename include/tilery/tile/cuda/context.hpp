// What a block knows on a GPU.
#pragma once

#include <tilery/tile/cuda/storage.hpp>

namespace tilery::detail {

/// What the thread group has done to memory since it last waited. Different threads may hold one
/// element in two tiles, so program order needs a barrier wherever a write meets another access.
/// These flags are constants once the kernel is inlined, so a kernel pays only for those barriers.
struct Accesses {
  bool read = false;
  bool written = false;
};

template <class Group>
struct GpuContext {
  using ThreadGroup = Group;

  Accesses* accesses = nullptr;  ///< Null for a kernel that vouches for its own order.

  // A cluster is one block of the language.
  TILERY_KERNEL static int64 id(int dimension) {
    return gpu::block_index(dimension) / (dimension == 0 ? ThreadGroup::cluster : 1);
  }
  TILERY_KERNEL static int64 count(int dimension) {
    return gpu::block_count(dimension) / (dimension == 0 ? ThreadGroup::cluster : 1);
  }

  TILERY_KERNEL static void write(const char* line) {
    if (gpu::thread_index() == 0 && ThreadGroup::index(Unit::block) == 0) gpu::write_line(line);
  }

  TILERY_KERNEL void before_read() const {
    if (accesses == nullptr) return;
    if (accesses->written) ThreadGroup::wait();
    *accesses = {.read = true};
  }

  template <class... Window>
  TILERY_KERNEL void before_write(const Window&... /*window*/) const {
    if (accesses == nullptr) return;
    if (accesses->read || accesses->written) ThreadGroup::wait();
    *accesses = {.written = true};
  }

  /// The first barrier puts every thread's accesses before the fence, and the second the fence
  /// before every thread's next ones.
  TILERY_KERNEL void fence() const {
    ThreadGroup::wait();
    gpu::fence_device();
    ThreadGroup::wait();
    if (accesses != nullptr) *accesses = {};
  }

  template <class... Early>
  TILERY_KERNEL static void wait_for_previous_kernel(const Early&... /*early*/) {
    gpu::follow_previous_kernel();
  }

  // Only a CPU checks these.
  template <class... Args>
  TILERY_KERNEL static void fetch(const Args&... /*args*/) {}
  template <class... Args>
  TILERY_KERNEL static void before_output(const Args&... /*args*/) {}
  template <class... Args>
  TILERY_KERNEL static void claim(const Args&... /*args*/) {}
  template <class... Args>
  TILERY_KERNEL static void stray(const Args&... /*args*/) {}
};

}  // namespace tilery::detail
