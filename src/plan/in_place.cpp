#include "plan/in_place.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "plan/aliasing.hpp"

namespace tilery::detail {
namespace {

bool same_elements(const StridedArray& a, const StridedArray& b) {
  return a.dtype == b.dtype && a.offset == b.offset && a.shape == b.shape && a.strides == b.strides;
}

/// The buffer from whose same elements an output is copied, or -1.
int copied_from(const Program& program, const Output& output) {
  const Step& step = program.steps[output.step];
  const bool copies = step.kind == Step::Kind::load && !output.summed &&
                      same_elements(program.inputs[step.slot], output.array);
  return copies ? program.inputs[step.slot].buffer : -1;
}

}  // namespace

InPlace::InPlace(const ExecutionPlan& plan)
    : plan_(plan), stages_(plan.first_temporary()), verdicts_(plan.outputs.size()) {
  for (int stage = 0; stage < std::ssize(plan.stages); ++stage) {
    const Footprint footprint = footprint_of(plan.stages[stage].program);
    for (const auto* arrays : {&footprint.reads, &footprint.writes}) {
      for (const StridedArray& array : *arrays) {
        if (array.buffer >= plan.first_temporary()) continue;
        std::vector<int>& known = stages_[array.buffer];
        if (known.empty() || known.back() != stage) known.push_back(stage);
      }
    }
  }
}

bool InPlace::allows(int index, int argument) const {
  int verdict = verdicts_[index];
  if (std::abs(verdict) != argument + 1) {
    verdict = (argument + 1) * (is_safe(plan_.outputs[index].buffer, argument) ? 1 : -1);
    verdicts_[index] = verdict;
  }
  return verdict > 0;
}

bool InPlace::is_safe(int output, int input) const {
  std::vector<int> stages;
  std::ranges::set_union(stages_[output], stages_[input], std::back_inserter(stages));
  std::vector<StridedArray> changed;
  int batch = -1;
  for (const int stage : stages) {
    // Within a batch, an earlier stage may well read after a later one has written.
    const int own = plan_.stages[stage].batch;
    if (own >= 0 && std::exchange(batch, own) == own &&
        std::ranges::any_of(stages_[output],
                            [&](int writer) { return plan_.stages[writer].batch == own; })) {
      return false;
    }
    const Program& program = plan_.stages[stage].program;
    const Footprint footprint = footprint_of(program);
    const std::size_t earlier = changed.size();
    for (const StridedArray& written : footprint.writes) {
      const auto keeps = [&](const Output& y) {
        return y.array == written && copied_from(program, y) == input;
      };
      if (written.buffer == output && std::ranges::none_of(program.outputs, keeps))
        changed.push_back(written);
    }
    // Only a pointwise kernel reads each element before it writes that one, and in the same thread.
    const auto is_read_first = [&](const StridedArray& read, const StridedArray& written) {
      const auto wanders = [&](const Step& step) {
        return step.has_input() && step.kind != Step::Kind::load &&
               program.inputs[step.slot].buffer == input;
      };
      return program.is_pointwise() && !program.call && same_elements(read, written) &&
             std::ranges::none_of(program.steps, wanders);
    };
    for (const StridedArray& read : footprint.reads) {
      for (std::size_t i = 0; read.buffer == input && i < changed.size(); ++i) {
        if (!(i >= earlier && is_read_first(read, changed[i])) && aliases(read, changed[i]))
          return false;
      }
    }
  }
  return true;
}

std::vector<std::pair<int, int>> identity_copies(const Program& program) {
  std::vector<std::pair<int, int>> pairs;
  for (const Output& output : program.outputs) {
    const int source = copied_from(program, output);
    if (source < 0) return {};
    pairs.emplace_back(source, output.array.buffer);
  }
  return pairs;
}

}  // namespace tilery::detail
