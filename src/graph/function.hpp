// Function: anything that can be called, planned or fused. It is a name, and a way to trace.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <tilery/operators/call.hpp>

namespace tilery::detail {

/// Never the same twice in a process, as an address could be.
std::int64_t unique_id();

class Function {
 public:
  explicit Function(std::string name);
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  virtual ~Function() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t id() const { return id_; }

  /// Arrays and run-time numbers arrive as Exprs. Equal arguments must give equal graphs.
  [[nodiscard]] virtual std::vector<Expr> trace(std::span<const Argument> arguments) const = 0;

  /// For errors: what argument `index` of `count` is called.
  [[nodiscard]] virtual std::string argument_name(std::size_t index, std::size_t count) const;

  /// Whether a call of a plan may leave that argument out, to have it as it was planned.
  [[nodiscard]] virtual bool is_option(std::size_t /*index*/, std::size_t /*count*/) const {
    return false;
  }

  /// Whether that result must be row-major, rather than laid out as the inputs are.
  [[nodiscard]] virtual bool is_row_major(std::size_t /*result*/) const { return false; }

  /// Whether the result is broadcast and converted to fit `out`, which otherwise has to match it.
  [[nodiscard]] virtual bool fills_out() const { return false; }

 private:
  std::string name_;
  std::int64_t id_;
};

}  // namespace tilery::detail
