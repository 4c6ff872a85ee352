// Fiber: a stack that runs a function, and can pause to be resumed later. Only its first entry goes
// through <ucontext.h>, whose every switch makes a system call.
#pragma once

#include <ucontext.h>

#include <csetjmp>
#include <cstddef>
#include <memory>
#include <utility>

#include <tilery/tile/cpu/kernel_stack.hpp>  // It declares the functions of AddressSanitizer.

#if defined(_FORTIFY_SOURCE)
#error "a fortified longjmp refuses to change stacks: compile with -U_FORTIFY_SOURCE"
#endif

namespace emulator {

class Fiber {
 public:
  Fiber() {
    ucontext_t context{};
    getcontext(&context);
    context.uc_stack = {.ss_sp = stack_.get(), .ss_flags = 0, .ss_size = stack_bytes};
    makecontext(&context, enter, 0);
    running_ = this;
    if (_setjmp(caller_.registers) == 0) {
      leave(caller_, own_);
      setcontext(&context);
    }
    land(caller_, own_);
  }

  /// The next `resume` calls `function` afresh. Whatever was paused is dropped without unwinding.
  void restart(void (*function)()) {
    function_ = function;
    fresh_ = true;
  }

  /// Returns when the fiber pauses or its function returns.
  void resume() {
    running_ = this;
    jump(caller_, own_, std::exchange(fresh_, false) ? entry_ : own_.registers);
  }

  static void pause() { jump(running_->own_, caller_, caller_.registers); }

 private:
  static constexpr std::size_t stack_bytes = 1 << 19;

  struct Side {
    std::jmp_buf registers;
    const void* bottom;
    std::size_t bytes;
    void* fake_stack;
  };

  static void enter() {
    land(running_->own_, caller_);
    if (_setjmp(running_->entry_) != 0) {
      land(running_->own_, caller_);
      running_->function_();
    }
    pause();
  }

  static void jump(Side& from, Side& to, std::jmp_buf& registers) {
    if (_setjmp(from.registers) == 0) {
      leave(from, to);
      _longjmp(registers, 1);
    }
    land(from, to);
  }

  static void leave(Side& from, const Side& to) {
    if (__sanitizer_start_switch_fiber == nullptr) return;
    __sanitizer_start_switch_fiber(&from.fake_stack, to.bottom, to.bytes);
  }
  static void land(const Side& on, Side& from) {
    if (__sanitizer_finish_switch_fiber == nullptr) return;
    __sanitizer_finish_switch_fiber(on.fake_stack, &from.bottom, &from.bytes);
  }

  static inline Side caller_{};
  static inline Fiber* running_ = nullptr;
  std::unique_ptr<char[]> stack_{new char[stack_bytes]};
  Side own_{{}, stack_.get(), stack_bytes, nullptr};
  std::jmp_buf entry_{};
  void (*function_)() = nullptr;
  bool fresh_ = false;
};

}  // namespace emulator
