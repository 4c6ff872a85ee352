// Calls through the cache.
#include "exec/dispatch.hpp"

#include <deque>

#include <tilery/operators/movement.hpp>

#include "exec/call_cache.hpp"
#include "exec/tuner.hpp"
#include "graph/expr.hpp"
#include "plan/aliasing.hpp"
#include "runtime/memory.hpp"

namespace tilery {
namespace detail {
namespace {

/// Makes the same call, with its results in scratch memory.
class StagingCaller final : public Caller {
 public:
  explicit StagingCaller(Caller& caller) : caller_(caller) {
    arguments = caller.arguments;
    stream = caller.stream;
  }

  const Tensor& allocate(std::size_t /*index*/, const ArrayType& type, Device device) override {
    auto memory = allocate_scratch(element_count(type.shape) * size_of(type.dtype), device, stream);
    return results.emplace_back(
        Tensor::from_pointer(memory.get(), type.shape, type.strides, type.dtype, device, memory));
  }
  void* workspace(std::size_t bytes, Device device) override {
    return caller_.workspace(bytes, device);
  }
  void wait_for(const std::function<void()>& work) override { caller_.wait_for(work); }

  std::deque<Tensor> results;

 private:
  Caller& caller_;
};

void check_replacements(const Graph& graph) {
  for (const std::string& name : graph.replaced) {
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
  Graph::Names replaced;
  for (const auto& [name, kernel] : options.kernels) replaced.insert(name);
  const TracedCall call = trace_call(*function_, arguments, outs, replaced);
  check_replacements(call.graph);
  return std::make_shared<const CompiledCall>(*function_, call, options);
}

std::shared_ptr<const CompiledCall> Dispatcher::find(std::string_view key) const {
  return find_call(key);
}

std::shared_ptr<const CompiledCall> Dispatcher::resolve(Caller& caller) const {
  const std::string_view key = call_key(id_, caller.arguments, caller.outs);
  std::shared_ptr<const CompiledCall> compiled = find(key);
  if (compiled) return compiled;
  std::string kept(key);
  caller.wait_for([&] {
    compiled = naming_errors(function_->name(),
                             [&] { return compile(caller.arguments, caller.outs, caller.stream); });
    if (!compiled->executor().is_provisional()) remember_call(std::move(kept), compiled);
  });
  return compiled;
}

void Dispatcher::call(Caller& caller) const {
  const std::shared_ptr<const CompiledCall> compiled = resolve(caller);
  for (std::size_t second = 1; second < caller.outs.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      if (!aliases(caller.outs[first], caller.outs[second])) continue;
      throw_error(Error::Kind::value, function_->name(),
                  ": the arrays in out must not overlap, but ", first, " and ", second, " do");
    }
  }
  if (compiled->can_write(caller.arguments, caller.outs)) {
    run(*compiled, caller);
  } else {
    call_out_of_place(caller);
  }
}

void Dispatcher::call_out_of_place(Caller& caller) const {
  StagingCaller staging(caller);
  call(staging);
  caller.wait_for([&] {
    for (std::size_t index = 0; index < caller.outs.size(); ++index) {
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
