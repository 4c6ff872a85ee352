// Each step is computed as seldom as the sides on which it varies allow.

#include "cpu/agenda.hpp"

#include <algorithm>

namespace tilery::detail::evaluator {

using Kind = Step::Kind;

Agenda::Agenda(const Program& program, const Schedule& schedule)
    : program_(program),
      schedule_(schedule),
      one_pass_(schedule.sweep == Sweep::pointwise || schedule.sweep == Sweep::held) {
  const std::vector<int> levels = levels_of(program, schedule.sweep == Sweep::split);
  const bool repeats_swept = schedule.swept.pieces() == 1 && schedule.kept.pieces() > 1;
  const Form moving = repeats_swept ? schedule.row_form() : full;
  for (const Step& step : program.steps) {
    Entry entry{.pass = one_pass_ ? 0 : levels[entries_.size()]};
    for (const int arg : step.args) {
      if (arg < 0) continue;
      entry.form |= entries_[arg].form;
      ++entries_[arg].uses;
    }
    if (step.kind == Kind::load || step.kind == Kind::lookup)
      entry.form |= schedule.form_of(step.slot);
    if (step.kind == Kind::position) entry.form = schedule.position_form();
    if (step.kind == Kind::reduce) entry.form = schedule.row_form();
    if (step.kind == Kind::scan) entry.form = full;
    if ((entry.form & moving) == 0) {
      entry.home = Home::prologue;
    } else if (!one_pass_ && entry.form == schedule.row_form()) {
      entry.home = Home::row;
    }
    entries_.push_back(entry);
  }
  for (const Output& output : program.outputs) ++entries_[output.step].uses;
}

int Agenda::passes() const { return std::ranges::max(entries_, {}, &Entry::pass).pass + 1; }

bool Agenda::accumulates(int step, int pass) const {
  const Kind kind = program_.steps[step].kind;
  const bool folds =
      kind == Kind::reduce || (kind == Kind::scan && schedule_.sweep == Sweep::split);
  return folds && (one_pass_ || entries_[step].pass == pass + 1);
}

bool Agenda::is_stored_by_row(int output) const {
  const int operand = static_cast<int>(program_.inputs.size()) + output;
  return !one_pass_ && (schedule_.form_of(operand) & schedule_.position_form()) == 0;
}

bool Agenda::stores(int output, int pass) const {
  return !is_stored_by_row(output) && entries_[program_.outputs[output].step].pass == pass;
}

// Walks back from what the pass must produce. A formula may swallow a step that nothing else reads,
// or one so cheap that computing it twice costs less than storing it.
std::vector<Agenda::Task> Agenda::tasks(int pass, const Routines& routines) const {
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
    if (entries_[id].home != Home::body) computes = false;
    if (!computes) continue;
    match = match_formula(program_, id, routines, [&](int inner) {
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
