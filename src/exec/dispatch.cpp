// Calls through the cache.
#include "exec/dispatch.hpp"

#include <tilery/operators/movement.hpp>

#include "exec/call_cache.hpp"
#include "exec/tuner.hpp"
#include "graph/expr.hpp"
#include "graph/memory_order.hpp"
#include "runtime/memory.hpp"

namespace tilery {
namespace detail {
namespace {

/// Makes the same call, with scratch memory in the place of the outs that are blocked.
class StagingCaller final : public Caller {
 public:
  StagingCaller(Caller& caller, const std::vector<bool>& blocked)
      : results(caller.outs.begin(), caller.outs.end()), caller_(caller) {
    arguments = caller.arguments;
    outs = results;
    stream = caller.stream;
    for (std::size_t index = 0; index < results.size(); ++index) {
      Tensor& out = results[index];
      if (!blocked[index]) continue;
      auto memory = allocate_scratch(out.bytes(), out.device(), stream);
      out = Tensor::from_pointer(memory.get(), out.shape(),
                                 compact_strides_like(out.shape(), {&out.strides(), 1}),
                                 out.dtype(), out.device(), memory);
    }
  }

  const Tensor& allocate(std::size_t index, const StridedArray& /*type*/,
                         Device /*device*/) override {
    return results[index];
  }
  void* workspace(std::size_t bytes, Device device) override {
    return caller_.workspace(bytes, device);
  }
  void wait_for(const std::function<void()>& work) override { caller_.wait_for(work); }

  std::vector<Tensor> results;

 private:
  Caller& caller_;
};

void check_replacements(const Graph& graph, const Replacements& kernels) {
  for (const auto& [name, kernel] : kernels) {
    if (graph.operators.contains(name)) continue;
    std::string known;
    for (const std::string& used : graph.operators) known += join("\"", used, "\", ");
    throw_error(Error::Kind::value, "kernels must name one of ", known, "got \"", name, "\"");
  }
}

}  // namespace

Dispatcher::Dispatcher(const Function& function)
    : function_(&function), options_(nullptr), id_(function.id()) {}

Dispatcher::Dispatcher(const Function& function, const BuildOptions& options)
    : function_(&function), options_(&options), id_(unique_id()) {}

std::shared_ptr<const CompiledCall> Dispatcher::compile(std::span<const Argument> arguments,
                                                        std::span<const Tensor> outs,
                                                        Stream stream) const {
  BuildOptions options = options_ != nullptr ? *options_ : BuildOptions();
  options.tune |= tunes_everything();
  options.stream = stream;
  const TracedCall call = trace_call(*function_, arguments, outs, options.kernels);
  check_replacements(call.graph, options.kernels);
  return std::make_shared<const CompiledCall>(*function_, call, options);
}

std::shared_ptr<const CompiledCall> Dispatcher::find(std::string_view key) const {
  return find_call(key);
}

std::shared_ptr<const CompiledCall> Dispatcher::resolve(Caller& caller) const {
  const std::string_view key = call_key(id_, caller.arguments, caller.outs);
  std::shared_ptr<const CompiledCall> compiled = find(key);
  if (compiled) return compiled;
  std::string own_key(key);
  caller.wait_for([&] {
    compiled = naming_errors(function_->name(),
                             [&] { return compile(caller.arguments, caller.outs, caller.stream); });
    if (!compiled->executor().list().is_provisional) remember_call(std::move(own_key), compiled);
  });
  return compiled;
}

void Dispatcher::call(Caller& caller) const {
  const std::shared_ptr<const CompiledCall> compiled = resolve(caller);
  const std::vector<bool> blocked = compiled->blocked_outs(caller.arguments, caller.outs);
  if (blocked.empty()) return run(*compiled, caller);
  StagingCaller staging(caller, blocked);
  call(staging);
  caller.wait_for([&] {
    for (std::size_t index = 0; index < blocked.size(); ++index) {
      if (!blocked[index]) continue;
      copy(staging.results[index], caller.outs[index], {.stream = caller.stream});
    }
  });
}

void invoke(const Function& function, std::span<const Argument> arguments,
            std::span<Tensor> results, Stream stream) {
  NativeCaller caller(arguments, results, stream);
  Dispatcher(function).call(caller);
}

}  // namespace detail

void copy(const Tensor& source, const Tensor& destination, const CopyOptions& options) {
  if (!destination.defined())
    detail::throw_error(Error::Kind::type, "copy: destination must be given");
  detail::call_operator<"copy">(Options{destination, options.stream}, source);
}

}  // namespace tilery
