// Each step is computed as seldom as the sides on which it varies allow.

#include "cpu/schedule.hpp"

#include <algorithm>

namespace tilery::detail::evaluator {

using Kind = Step::Kind;

Schedule::Schedule(const Program& program, const Tiling& tiling)
    : program_(program),
      tiling_(tiling),
      one_pass_(tiling.traversal == Traversal::pointwise || tiling.traversal == Traversal::held) {
  const std::vector<int> levels = levels_of(program, tiling.traversal == Traversal::split);
  const bool repeats_reduced = tiling.reduced.pieces() == 1 && tiling.parallel.pieces() > 1;
  const Form moving = repeats_reduced ? tiling.row_form() : full;
  for (const Step& step : program.steps) {
    Entry entry{.pass = one_pass_ ? 0 : levels[entries_.size()]};
    for (const int arg : step.args) {
      if (arg < 0) continue;
      entry.form |= entries_[arg].form;
      ++entries_[arg].uses;
    }
    if (step.has_input()) entry.form |= tiling.form_of(step.slot);
    if (step.kind == Kind::position) entry.form = tiling.position_form();
    if (step.kind == Kind::reduce) entry.form = tiling.row_form();
    if (step.kind == Kind::scan) entry.form = full;
    if ((entry.form & moving) == 0) {
      entry.scope = Scope::prologue;
    } else if (!one_pass_ && entry.form == tiling.row_form()) {
      entry.scope = Scope::row;
    }
    entries_.push_back(entry);
  }
  for (const Output& output : program.outputs) ++entries_[output.step].uses;
}

int Schedule::passes() const { return std::ranges::max(entries_, {}, &Entry::pass).pass + 1; }

bool Schedule::accumulates(int step, int pass) const {
  const Kind kind = program_.steps[step].kind;
  const bool folds =
      kind == Kind::reduce || (kind == Kind::scan && tiling_.traversal == Traversal::split);
  return folds && (one_pass_ || entries_[step].pass == pass + 1);
}

bool Schedule::is_stored_by_row(int output) const {
  const int operand = static_cast<int>(program_.inputs.size()) + output;
  return !one_pass_ && (tiling_.form_of(operand) & tiling_.position_form()) == 0;
}

bool Schedule::stores(int output, int pass) const {
  return !is_stored_by_row(output) && entries_[program_.outputs[output].step].pass == pass;
}

// Walks back from what the pass must produce. A pattern may swallow a step that nothing else reads,
// or one so cheap that computing it twice costs less than storing it.
std::vector<Schedule::Task> Schedule::tasks(int pass, const Routines& routines) const {
  const auto count = static_cast<int>(entries_.size());
  std::vector<Task> tasks(count);
  for (int k = 0; k < std::ssize(program_.outputs); ++k) {
    if (stores(k, pass)) tasks[program_.outputs[k].step].computes = true;
  }
  for (int id = 0; id < count; ++id) {
    if (accumulates(id, pass)) tasks[program_.steps[id].args[0]].computes = true;
  }
  for (int id = count - 1; id >= 0; --id) {
    auto& [computes, match] = tasks[id];
    if (entries_[id].scope != Scope::body) computes = false;
    if (!computes) continue;
    match = match_pattern(program_, id, routines, [&](int inner) {
      return !tasks[inner].computes && entries_[inner].form == entries_[id].form &&
             (entries_[inner].uses == 1 || program_.steps[inner].pointwise == Pointwise::sub);
    });
    const auto& args = program_.steps[id].args;
    for (const int arg : match ? match->operands : std::vector<int>(args.begin(), args.end())) {
      if (arg >= 0) tasks[arg].computes = true;
    }
  }
  return tasks;
}

}  // namespace tilery::detail::evaluator
