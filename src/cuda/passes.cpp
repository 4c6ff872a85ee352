#include "cuda/passes.hpp"

#include <algorithm>

#include "graph/liveness.hpp"

namespace tilery::detail::emitter {

Passes passes_of(const Program& program, bool online) {
  Passes passes;
  std::vector<std::size_t> ready;  // The passes that must be over before a step can be computed.
  for (const Step& step : program.steps) {
    const auto index = static_cast<int>(ready.size());
    std::size_t after = 0;
    for (const int arg : step.args) after = arg < 0 ? after : std::max(after, ready[arg]);
    if (step.kind == Step::Kind::reduce) {
      const bool sums = online && step.reduction == Reduction::sum;
      const int row_max = sums ? maximum_under(program, program.steps[step.args[0]]) : -1;
      if (row_max >= 0 && passes.totals.emplace(row_max, index).second) {
        ready.push_back(after);
        continue;
      }
      if (after == passes.reductions.size()) passes.reductions.emplace_back();
      passes.reductions[after++].push_back(index);
    }
    if (step.kind == Step::Kind::scan) passes.scan = index;
    ready.push_back(after);
  }
  for (int i = 0; i < std::ssize(program.outputs); ++i) {
    const Output& output = program.outputs[i];
    (output.summed                      ? passes.summed_outputs
     : program.is_per_row(output.array) ? passes.row_outputs
                                        : passes.full_outputs)
        .push_back(i);
  }
  return passes;
}

int maximum_under(const Program& program, const Step& step) {
  const auto is = [](const Step& s, Pointwise pointwise) {
    return s.kind == Step::Kind::pointwise && s.pointwise == pointwise;
  };
  if (!is(step, Pointwise::exp) || !is(program.steps[step.args[0]], Pointwise::sub)) return -1;
  const auto [x, subtracted, none] = program.steps[step.args[0]].args;
  const Step& row_max = program.steps[subtracted];
  const bool found = row_max.kind == Step::Kind::reduce && row_max.reduction == Reduction::max &&
                     row_max.args[0] == x;
  return found ? subtracted : -1;
}

bool is_leaf(const Step& step) {
  using enum Step::Kind;
  return (step.has_input() && step.kind != lookup) || step.kind == position ||
         step.kind == reduce || step.kind == scan || step.kind == result;
}

std::vector<int> needed_by(const Program& program, const std::vector<int>& roots) {
  const std::vector<bool> live = live_items(program.steps.size(), roots, [&](int step) {
    return is_leaf(program.steps[step]) ? Step().args : program.steps[step].args;
  });
  std::vector<int> steps;
  for (int step = 0; step < std::ssize(live); ++step) {
    if (live[step]) steps.push_back(step);
  }
  return steps;
}

}  // namespace tilery::detail::emitter
