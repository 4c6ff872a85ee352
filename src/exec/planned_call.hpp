// PlannedCall: what is behind a plan in C++ and in Python.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "exec/dispatch.hpp"

namespace tilery::detail {

class PlannedCall final : public Dispatcher {
 public:
  PlannedCall(std::shared_ptr<const Function> function, std::vector<Planned> arguments,
              BuildOptions options);

  [[nodiscard]] const std::vector<Planned>& arguments() const { return arguments_; }
  [[nodiscard]] const CompiledCall& compiled() const { return *compiled_; }
  /// Throws, naming the argument, unless a call may have these.
  void require_planned(std::span<const Argument> arguments) const;
  /// The signature, and each kernel with its source.
  [[nodiscard]] std::string describe() const;

 private:
  /// Work on one stream is ordered, so each call on it can have the memory that the last had.
  struct Workspace {
    Stream stream = nullptr;
    std::thread::id thread;  ///< Only for the handle that means each thread's own stream.
    std::size_t bytes = 0;
    std::shared_ptr<void> memory;
  };

  [[nodiscard]] std::shared_ptr<const CompiledCall> compile(std::span<const Argument> arguments,
                                                            std::span<const Tensor> outs,
                                                            Stream stream) const override;
  [[nodiscard]] std::shared_ptr<const CompiledCall> find(std::string_view key) const override;
  void run(const CompiledCall& compiled, Caller& caller) const override;

  std::shared_ptr<const Function> owner_;
  std::vector<Planned> arguments_;
  BuildOptions options_;
  std::shared_ptr<const CompiledCall> compiled_;
  std::array<std::string, 2> keys_;  ///< Of the planned call, with and without `out`.
  mutable std::mutex mutex_;
  mutable std::vector<Workspace> idle_;
};

}  // namespace tilery::detail
