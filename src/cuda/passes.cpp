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

std::vector<int> needed_by(const Program& program, const std::vector<int>& roots,
                           const std::set<int>& kept) {
  const std::vector<bool> live = live_items(program.steps.size(), roots, [&](int step) {
    const bool is_given = is_leaf(program.steps[step]) || kept.contains(step);
    return is_given ? Step().args : program.steps[step].args;
  });
  std::vector<int> steps;
  for (int step = 0; step < std::ssize(live); ++step) {
    if (live[step]) steps.push_back(step);
  }
  return steps;
}

std::set<int> shared_steps(const Program& program, const Passes& passes,
                           const std::vector<bool>& candidates) {
  // For each step, the scalar functions that would compute it.
  std::vector<std::set<int>> users(program.steps.size());
  int function = 0;
  for (const std::vector<int>& reductions : passes.reductions) {
    for (const int step : reductions) users[program.steps[step].args[0]].insert(function);
    ++function;
  }
  for (const int i : passes.full_outputs) users[program.outputs[i].step].insert(function);
  for (const int i : passes.summed_outputs) users[program.outputs[i].step].insert(++function);

  std::set<int> shared;
  for (int step = static_cast<int>(users.size()) - 1; step >= 0; --step) {
    if (is_leaf(program.steps[step])) continue;
    if (candidates[step] && users[step].size() > 1) {
      shared.insert(step);
      users[step] = {++function};
    }
    for (const int arg : program.steps[step].args) {
      if (arg >= 0) users[arg].insert(users[step].begin(), users[step].end());
    }
  }
  return shared;
}

}  // namespace tilery::detail::emitter
