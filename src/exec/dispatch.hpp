// The road of one call: find or compile its kernels, make sure that `out` can be written, and run.
#pragma once

#include <memory>

#include "exec/compiled_call.hpp"

namespace tilery::detail {

/// A function with the options that it is built under.
class Dispatcher {
 public:
  /// As an operator or a fused function is called directly.
  explicit Dispatcher(const Function& function);
  Dispatcher(const Function& function, const BuildOptions& options);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  virtual ~Dispatcher() = default;

  void call(Caller& caller) const;

  [[nodiscard]] const Function& function() const { return *function_; }

 protected:
  [[nodiscard]] std::int64_t id() const { return id_; }

  /// Looks in no cache.
  [[nodiscard]] virtual std::shared_ptr<const CompiledCall> compile(
      std::span<const Argument> arguments, std::span<const Tensor> outs, Stream stream) const;
  [[nodiscard]] virtual std::shared_ptr<const CompiledCall> find(std::string_view key) const;
  virtual void run(const CompiledCall& compiled, Caller& caller) const { compiled.run(caller); }

 private:
  [[nodiscard]] std::shared_ptr<const CompiledCall> resolve(Caller& caller) const;

  const Function* function_;
  const BuildOptions* options_;
  std::int64_t id_;
};

}  // namespace tilery::detail
