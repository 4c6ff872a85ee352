// A user's C++ function, as a Function.
#include <tilery/fuse.hpp>

#include "graph/function.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

class UserFunction final : public Function {
 public:
  UserFunction(std::string name, std::size_t count, Tracer tracer)
      : Function(std::move(name)), count_(count), tracer_(std::move(tracer)) {}

  [[nodiscard]] std::vector<Expr> trace(std::span<const Argument> arguments) const override {
    if (arguments.size() != count_) {
      throw_error(Error::Kind::type, "takes ", count_, " arguments, got ", arguments.size());
    }
    std::vector<Expr> values;
    for (const Argument& argument : arguments) {
      const auto* value = std::get_if<const Expr*>(&argument);
      if (value == nullptr) {
        throw_error(Error::Kind::type, "argument ", values.size(), " must be a tensor or a number");
      }
      values.push_back(**value);
    }
    return tracer_(values);
  }

 private:
  std::size_t count_;
  Tracer tracer_;
};

}  // namespace

std::shared_ptr<const Function> make_function(std::string name, std::size_t count, Tracer tracer) {
  return std::make_shared<UserFunction>(std::move(name), count, std::move(tracer));
}

}  // namespace tilery::detail
