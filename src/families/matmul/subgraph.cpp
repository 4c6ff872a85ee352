#include "families/matmul/subgraph.hpp"

#include <algorithm>
#include <utility>

#include "graph/terms.hpp"
#include "plan/memory.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

/// What a subgraph's kernel is bound to, in terms of what the family's call is.
struct Rebinding {
  std::vector<StridedArray> buffers;  ///< Where each starts.
  std::vector<Number> scalars;
  std::int64_t scratch = 0;  ///< The offset of the kernel's own.
};

class Rebound final : public Executable {
 public:
  Rebound(std::shared_ptr<const Executable> kernel, Rebinding to)
      : kernel_(std::move(kernel)), to_(std::move(to)) {}

  void run(const Bindings& outer) const override {
    std::vector<void*> buffers(to_.buffers.size());
    std::ranges::transform(to_.buffers, buffers.begin(),
                           [&](const StridedArray& start) { return outer.address_of(start); });
    kernel_->run({buffers.data(), to_.scalars.data(),
                  static_cast<std::byte*>(outer.scratch) + to_.scratch, outer.stream,
                  outer.bad_index});
  }

 private:
  std::shared_ptr<const Executable> kernel_;
  Rebinding to_;
};

struct ReboundCode final : Code {
  ReboundCode(std::shared_ptr<const Code> given, Rebinding rebinding)
      : code(std::move(given)), to(std::move(rebinding)) {}

  [[nodiscard]] std::string listing() const override { return code->listing(); }
  [[nodiscard]] bool is_replayable() const override { return code->is_replayable(); }
  [[nodiscard]] std::shared_ptr<const Executable> load(int device) const override {
    return std::make_shared<Rebound>(code->load(device), to);
  }

  std::shared_ptr<const Code> code;
  Rebinding to;
};

StridedArray start_of(int buffer, std::int64_t bytes = 0) {
  return {.dtype = DType::uint8, .buffer = buffer, .offset = bytes};
}

/// Its buffers are numbered afresh: the inputs, the outputs, and then any temporaries.
ExecutionPlan plan_of(const Subgraph& work, Device device) {
  std::vector<Term> terms;
  terms.reserve(work.inputs.size());
  for (const StridedArray& x : work.inputs)
    terms.push_back(graph::input(0, static_cast<int>(terms.size()), x.shape, x.dtype));
  ExecutionPlan plan =
      plan_graph(work.name, Graph(work.build(terms)), work.inputs, work.outputs, device);
  // An array that is changed in place gets one number, so that a kernel can tell.
  for (Stage& stage : plan.stages) {
    for (StridedArray& x : stage.program.inputs) {
      if (x.buffer < 0 || x.buffer >= std::ssize(work.inputs)) continue;
      const auto same = std::ranges::find(work.outputs, work.inputs[x.buffer]);
      if (same != work.outputs.end()) x.buffer = plan.outputs[same - work.outputs.begin()].buffer;
    }
  }
  return plan;
}

std::vector<StridedArray> starts_of(const Subgraph& work) {
  std::vector<StridedArray> starts;
  for (const auto* arrays : {&work.inputs, &work.outputs}) {
    for (const StridedArray& x : *arrays) starts.push_back(start_of(x.buffer));
  }
  return starts;
}

}  // namespace

void Subgraph::append_launches(std::vector<Launch>& launches, const BackEnd& back_end,
                               std::int64_t reserved) const {
  const ExecutionPlan plan = plan_of(*this, back_end.device);
  const MemoryPlan memory = place_memory(plan, std::vector<std::int64_t>(plan.stages.size()));
  Rebinding to{starts_of(*this), {}, reserved + memory.workspace_bytes};
  for (const MemoryPlan::Place& place : memory.temporaries)
    to.buffers.push_back(start_of(in_scratch, reserved + place.offset));
  for (const auto& [program, sources, batch] : plan.stages) {
    to.scalars.clear();
    for (const ScalarSource& source : sources)
      to.scalars.push_back(number_of(source.value, source.type));
    for (Launch& launch : back_end.list(program, to.scratch).front().launches()) {
      for (auto* arrays : {&launch.footprint.reads, &launch.footprint.writes}) {
        for (StridedArray& x : *arrays)
          x.buffer = x.buffer < 0 ? x.buffer : to.buffers[x.buffer].buffer;
      }
      launch.scratch_bytes += to.scratch;
      launch.code = std::make_shared<const ReboundCode>(launch.code, to);
      launches.push_back(std::move(launch));
    }
  }
}

Program Subgraph::only_program() const {
  ExecutionPlan plan = plan_of(*this, Device::cuda());
  if (plan.stages.size() != 1 || !plan.stages[0].scalars.empty())
    throw_error(Error::Kind::runtime, name, ": a helper kernel was not planned as one program");
  Program program = std::move(plan.stages[0].program);
  const std::vector<StridedArray> starts = starts_of(*this);
  for (StridedArray* x : arrays_of(program)) {
    if (x->buffer != no_memory) x->buffer = starts[x->buffer].buffer;
  }
  return program;
}

}  // namespace tilery::detail
