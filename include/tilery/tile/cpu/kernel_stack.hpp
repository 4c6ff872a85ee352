// The stack on which a thread runs a kernel's blocks. Tiles are local variables, and a few large
// ones would overflow the thread's own stack, whose size someone else has chosen.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <exception>
#include <utility>

#include <tilery/core/error.hpp>
#include <tilery/tile/cpu/call_on_stack.hpp>
#include <tilery/tile/cpu/ranges.hpp>

// These are null unless AddressSanitizer is linked, which must be told of each change of stack.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tilery::detail {

class KernelStack {
 public:
  /// Calls body() on this thread's kernel stack, and throws what it throws.
  template <class Body>
  static void run(const Body& body) {
    // Through a pointer, so that the body's large frame is never inlined into this one.
    void (*const volatile function)(const void*) = [](const void* context) {
      (*static_cast<const Body*>(context))();
    };
    run(function, &body);
  }

 private:
  static void run(void (*function)(const void*), const void* context) {
    if (in_use_) return function(context);
    if (mapping_ == nullptr) reserve();
    Call call{function, context};
    void* fake_stack = nullptr;
    in_use_ = true;
    start_switch(&fake_stack, {mapping_ + guard_bytes, stack_bytes});
    tilery_call_on_stack(&call, Call::enter, mapping_ + guard_bytes + stack_bytes);
    finish_switch(fake_stack);
    in_use_ = false;
    if (call.error) std::rethrow_exception(call.error);
  }

  /// These are address space: a page takes memory only once a kernel has used it.
  static constexpr std::size_t stack_bytes = std::size_t{256} << 20;
  static constexpr std::size_t guard_bytes = std::size_t{16} << 20;

  struct Extent {
    const void* bottom;
    std::size_t bytes;
  };

  struct Call {
    void (*function)(const void*);
    const void* context;
    std::exception_ptr error = nullptr;

    static void enter(void* self) noexcept {
      Call& call = *static_cast<Call*>(self);
      const Extent caller = finish_switch(nullptr);
      try {
        call.function(call.context);
      } catch (...) {
        call.error = std::current_exception();
      }
      start_switch(nullptr, caller);
    }
  };

  struct Unmapper {
    ~Unmapper() {
      // A kernel that calls exit() is still on the stack.
      if (!in_use_) munmap(std::exchange(mapping_, nullptr), guard_bytes + stack_bytes);
    }
  };

  static void reserve() {
    void* const mapping = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED) {
      throw Error(Error::Kind::memory,
                  "launch: each thread needs 272 MiB of address space for its tiles, and was "
                  "refused it: raise `ulimit -v`, or lower OMP_NUM_THREADS");
    }
    mprotect(mapping, guard_bytes, PROT_NONE);
    mapping_ = static_cast<std::byte*>(mapping);
    static thread_local const Unmapper at_thread_exit;
  }

  static void start_switch(void** fake_stack, Extent to) {
    if (__sanitizer_start_switch_fiber == nullptr) return;
    __sanitizer_start_switch_fiber(fake_stack, to.bottom, to.bytes);
  }

  /// Returns the stack that was left.
  static Extent finish_switch(void* fake_stack) {
    Extent from{};
    if (__sanitizer_finish_switch_fiber != nullptr) {
      __sanitizer_finish_switch_fiber(fake_stack, &from.bottom, &from.bytes);
    }
    return from;
  }

  static inline thread_local std::byte* mapping_ = nullptr;
  static inline thread_local bool in_use_ = false;
};

/// Calls blocks(begin, end), each time on a kernel stack, for ranges that cover [0, count). A
/// checked grid is one range, so that its report is always the same.
template <class Blocks>
void share_blocks(int64 count, bool checked, const Blocks& blocks) {
  const auto run = [&](int64 begin, int64 end) { KernelStack::run([&] { blocks(begin, end); }); };
  if (checked) {
    run(0, count);
  } else {
    balanced_for(count, run);
  }
}

}  // namespace tilery::detail
