#include "exec/replacement.hpp"

#include <utility>

#include "graph/promotion.hpp"
#include "plan/launch.hpp"
#include "runtime/message.hpp"

namespace tilery {
namespace detail {
namespace {

// A call's attributes are the result's dtype, then for each operand its type if it is a number or
// else `an_array`, then the result's shape.
constexpr std::int64_t an_array = -1;

class UserKernel final : public Executable {
 public:
  UserKernel(Replacement launch, Program program, Device device)
      : launch_(std::move(launch)), program_(std::move(program)), device_(device) {}

  void run(const Bindings& bindings) const override {
    const auto tensor = [&](const StridedArray& x) {
      return Tensor::from_pointer(bindings.address_of(x), x.shape, x.strides, x.dtype, device_);
    };
    const Call& call = program_.call.value();
    auto array = call.operands.begin();
    auto slot = call.scalars.begin();
    std::vector<Value> values;
    for (const std::int64_t form :
         std::span(call.attributes).subspan(1, call.operands.size() + call.scalars.size())) {
      if (form == an_array) {
        values.emplace_back(tensor(*array++));
        continue;
      }
      const Number number = bindings.scalars[*slot++];
      const auto type = static_cast<DType>(form);
      // Only a bool is traced as an int32.
      const Scalar whole =
          type == DType::int32 ? Scalar(number.integer != 0) : Scalar(number.integer);
      values.emplace_back(graph::is_real(type) ? Scalar(number.real) : whole);
    }
    values.emplace_back(tensor(program_.outputs[0].array));
    launch_(values, bindings.stream);
  }

 private:
  Replacement launch_;
  Program program_;
  Device device_;
};

struct UserCode final : Code {
  UserCode(Replacement kernel, Program work)
      : launch(std::move(kernel)), program(std::move(work)) {}

  [[nodiscard]] std::string listing() const override { return {}; }
  [[nodiscard]] std::shared_ptr<const Executable> load(int device) const override {
    return std::make_shared<UserKernel>(launch, program,
                                        device < 0 ? Device::cpu() : Device::cuda(device));
  }

  Replacement launch;
  Program program;
};

class ReplacementFamily final : public Family {
 public:
  ReplacementFamily(const std::string& replaced, Replacement kernel)
      : Family(replaced, {.takes_epilogue = false}), kernel_(std::move(kernel)) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    return {
        {std::span(attributes).subspan(1 + operands.size()), static_cast<DType>(attributes[0])}};
  }
  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& /*set*/) const override {
    return candidates(program);
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& /*machine*/) const override {
    return candidates(program);
  }

 private:
  [[nodiscard]] std::vector<Candidate> candidates(const Program& program) const {
    const Launch launch{.schedule = "replacement",
                        .configuration = name(),
                        .footprint = footprint_of(program),
                        .code = std::make_shared<UserCode>(kernel_, program)};
    return {{launch.schedule, launch.configuration, [launch] { return std::vector{launch}; }}};
  }

  Replacement kernel_;
};

}  // namespace

std::shared_ptr<const Family> replacement_family(const std::string& name, Replacement kernel) {
  return std::make_shared<ReplacementFamily>(name, std::move(kernel));
}

Term replaced(const Node& applied, const Family& family) {
  if (applied.application->results > 1) {
    throw_error(Error::Kind::value, "a kernel cannot replace ", applied.application->name,
                ", which has several results");
  }
  std::vector<Term> operands(applied.operands.begin() + 1,
                             applied.operands.end() - std::ssize(applied.application->checks));
  Attributes attributes = {static_cast<std::int64_t>(applied.application->dtype)};
  for (const Term& x : operands) {
    attributes.push_back(x->kind == Operation::Kind::scalar ? static_cast<std::int64_t>(x->type)
                                                            : an_array);
  }
  attributes.insert(attributes.end(), applied.shape.begin(), applied.shape.end());
  return graph::call(family, std::move(operands), std::move(attributes)).front();
}

}  // namespace detail

std::vector<KernelArgument> detail::kernel_arguments(std::span<const Value> values) {
  std::vector<KernelArgument> arguments;
  for (const Value& value : values) {
    const Scalar* number = value.number();
    if (number == nullptr) {
      arguments.emplace_back(value.tensor() != nullptr ? *value.tensor() : Tensor());
    } else if (number->kind() == Scalar::Kind::real) {
      arguments.emplace_back(number->real());
    } else if (number->kind() == Scalar::Kind::integer) {
      arguments.emplace_back(number->integer());
    } else {
      arguments.emplace_back(number->integer() != 0);
    }
  }
  return arguments;
}

Replacement replacement(Kernel kernel, const KernelOptions& options) {
  return [kernel = std::move(kernel), options](std::span<const Value> values, Stream stream) {
    KernelOptions launch = options;
    launch.stream = stream;
    kernel.launch(launch, detail::kernel_arguments(values));
  };
}

}  // namespace tilery
