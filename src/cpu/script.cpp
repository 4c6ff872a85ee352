// Decides which steps run in which list, and writes the operations for each.

#include "cpu/script.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/access.hpp"
#include "cpu/assembler.hpp"
#include "cpu/fusion.hpp"
#include "cpu/moves.hpp"

namespace tilery::detail::evaluator {
namespace {

using Kind = Step::Kind;

class Writer {
 public:
  Writer(const Program& program, const Schedule& schedule, const Routines& routines, Script& script)
      : program_(program),
        schedule_(schedule),
        routines_(routines),
        script_(script),
        assembler_(schedule),
        access_(program, schedule, routines, assembler_, script),
        kept_(schedule.columns ? by_width : by_line),
        swept_(full ^ kept_),
        one_pass_(schedule.sweep == Sweep::pointwise || schedule.sweep == Sweep::held) {}

  void write(std::string* listing) {
    analyse();
    const int prologue = assembler_.declare("once", script_.prologue);
    for (Pass& pass : script_.passes) {
      const std::string name = "pass " + std::to_string(lists_.size());
      lists_.push_back({assembler_.declare(name + ", each row", pass.before),
                        assembler_.declare(name + ", start", pass.reset),
                        assembler_.declare(name + ", each tile", pass.body),
                        assembler_.declare(name + ", each part", pass.merge)});
    }
    const int epilogue = assembler_.declare("end, each row", script_.epilogue);

    for (int id = 0; id < count(); ++id) {
      if (values_[id].home == Home::prologue) compute(prologue, id);
    }
    for (int pass = 0; pass < std::ssize(lists_); ++pass) {
      for (int id = 0; id < count(); ++id) {
        if (values_[id].home == Home::row && values_[id].pass == pass)
          compute(lists_[pass].before, id);
      }
      write_body(pass);
    }
    for (int k = 0; k < std::ssize(program_.outputs); ++k) {
      if (is_stored_by_row(k)) store(epilogue, k, true);
    }
    assembler_.finish(script_, listing);
  }

 private:
  /// Where a step is computed: once, once a row, or in the body of every pass that needs it.
  enum class Home : uint8 { prologue, row, body };

  struct Value {
    Form form = uniform;
    Home home = Home::body;
    int pass = 0;  ///< The first in which it is known.
    int uses = 0;
    int held_in = -1;  ///< Registers: its value,
    int state = -1;    ///< and a reduction's or a scan's.
    int index = -1;
  };

  struct Lists {
    int before, reset, body, merge;
  };

  [[nodiscard]] int count() const { return static_cast<int>(program_.steps.size()); }
  [[nodiscard]] int operand_of(int output) const {
    return static_cast<int>(program_.inputs.size()) + output;
  }
  [[nodiscard]] bool is_stored_by_row(int output) const {
    return !one_pass_ && (access_.form_of(operand_of(output)) & swept_) == 0;
  }
  [[nodiscard]] const ReductionRoutines& reduction_of(const Step& step) const {
    return routines_.reductions[static_cast<int>(step.reduction)]
                               [static_cast<int>(program_.steps[step.args[0]].type)];
  }

  void analyse() {
    const std::vector<int> levels = levels_of(program_, schedule_.sweep == Sweep::split);
    const bool repeats_swept = schedule_.swept.pieces() == 1 && schedule_.kept.pieces() > 1;
    const Form moving = repeats_swept ? kept_ : full;
    for (const Step& step : program_.steps) {
      Value value{.pass = one_pass_ ? 0 : levels[values_.size()]};
      for (const int arg : step.args) {
        if (arg < 0) continue;
        value.form |= values_[arg].form;
        ++values_[arg].uses;
      }
      if (step.kind == Kind::load || step.kind == Kind::lookup)
        value.form |= access_.form_of(step.slot);
      if (step.kind == Kind::position) value.form = swept_;
      if (step.kind == Kind::reduce) value.form = kept_;
      if (step.kind == Kind::scan) value.form = full;
      if ((value.form & moving) == 0) {
        value.home = Home::prologue;
      } else if (!one_pass_ && value.form == kept_) {
        value.home = Home::row;
      }
      script_.scans |= step.kind == Kind::scan;
      values_.push_back(value);
    }
    for (const Output& output : program_.outputs) ++values_[output.step].uses;
    script_.passes.resize(std::ranges::max(values_, {}, &Value::pass).pass + 1);
  }

  /// Whether `pass` folds this step's operand into its state.
  [[nodiscard]] bool accumulates(int id, int pass) const {
    const Step& step = program_.steps[id];
    const bool folds =
        step.kind == Kind::reduce || (step.kind == Kind::scan && schedule_.sweep == Sweep::split);
    return folds && (one_pass_ || values_[id].pass == pass + 1);
  }

  [[nodiscard]] bool stores(int output, int pass) const {
    return !is_stored_by_row(output) && values_[program_.outputs[output].step].pass == pass;
  }

  /// Walks back from what the pass must produce. A formula may swallow a step that nothing else
  /// reads, or one so cheap that computing it twice costs less than storing it.
  std::vector<bool> choose_steps(int pass, std::vector<std::optional<Match>>& matches) const {
    std::vector<bool> needed(count());
    for (int k = 0; k < std::ssize(program_.outputs); ++k) {
      if (stores(k, pass)) needed[program_.outputs[k].step] = true;
    }
    for (int id = 0; id < count(); ++id) {
      if (accumulates(id, pass)) needed[program_.steps[id].args[0]] = true;
    }
    for (int id = count() - 1; id >= 0; --id) {
      if (values_[id].home != Home::body) needed[id] = false;
      if (!needed[id]) continue;
      matches[id] = match_formula(program_, id, routines_, [&](int inner) {
        return !needed[inner] && values_[inner].form == values_[id].form &&
               (values_[inner].uses == 1 || program_.steps[inner].pointwise == Pointwise::sub);
      });
      const auto& args = program_.steps[id].args;
      for (const int arg :
           matches[id] ? matches[id]->operands : std::vector<int>(args.begin(), args.end())) {
        if (arg >= 0) needed[arg] = true;
      }
    }
    return needed;
  }

  void write_body(int pass) {
    const int body = lists_[pass].body;
    std::vector<std::optional<Match>> matches(count());
    const std::vector<bool> needed = choose_steps(pass, matches);
    for (int id = 0; id < count(); ++id) {
      if (accumulates(id, pass)) accumulate(pass, id);
      if (!needed[id]) continue;
      if (matches[id]) {
        apply(body, id, matches[id]->operands, matches[id]->formula);
      } else {
        compute(body, id);
      }
    }

    // An output of a pointwise program may be an input, which must not change while it is needed.
    const bool is_delicate = schedule_.sweep == Sweep::pointwise && program_.outputs.size() > 1;
    for (const Output& output : program_.outputs) {
      Value& value = values_[output.step];
      if (!is_delicate) break;
      const Register held = assembler_[value.held_in];
      if (held.base != scratch_base)
        value.held_in = access_.copy(body, value.held_in, held.dtype, held.form);
    }
    for (int k = 0; k < std::ssize(program_.outputs); ++k) {
      if (stores(k, pass)) store(body, k, !is_delicate);
    }
  }

  void store(int list, int k, bool at_source) {
    access_.store(list, operand_of(k), values_[program_.outputs[k].step].held_in, at_source);
  }

  void start(int pass, int id) {
    const Step& step = program_.steps[id];
    Value& value = values_[id];
    value.state =
        assembler_.state(state_type(step.reduction, program_.steps[step.args[0]].type), kept_);
    std::vector<int> partials{assembler_.partial(value.state)};
    if (finds_index(step.reduction)) {
      value.index = assembler_.state(DType::int64, kept_);
      partials.push_back(assembler_.partial(value.index));
    }
    Operation operation{.name = "reset",
                        .routine = reduction_of(step).reset,
                        .form = kept_,
                        .state = value.state,
                        .index = value.index};
    assembler_.emit(lists_[pass].reset, operation);
    if (schedule_.sweep != Sweep::split) return;
    operation.name = "merge";
    operation.routine = reduction_of(step).merge;
    operation.in = std::move(partials);
    assembler_.emit(lists_[pass].merge, std::move(operation));
  }

  /// The operand of a reduction or a scan, which cannot be a splat.
  int spread_operand(int list, const Step& step) {
    return access_.convert(list, values_[step.args[0]].held_in, program_.steps[step.args[0]].type,
                           by_width);
  }

  void accumulate(int pass, int id) {
    const Step& step = program_.steps[id];
    const int body = lists_[pass].body;
    start(pass, id);
    const int in = spread_operand(body, step);
    Operation* source = assembler_.writer(in, body);
    if (step.reduction == Reduction::sum && !schedule_.columns && source != nullptr &&
        source->summing != nullptr && source->state < 0 &&
        (source->form == full || schedule_.lines().length() == 1)) {
      source->routine = source->summing;
      source->state = values_[id].state;
      return;
    }
    assembler_.emit(body, {.name = "reduce",
                           .routine = reduction_of(step).reduce[schedule_.columns ? 1 : 0],
                           .form = full,
                           .in = {in},
                           .state = values_[id].state,
                           .index = values_[id].index});
  }

  void apply(int list, int id, const std::vector<int>& args, const Formula* formula) {
    const Step& step = program_.steps[id];
    const int type = static_cast<int>(program_.steps[args.back()].type);
    Operation operation{.name = pointwise_name(step.pointwise),
                        .routine = routines_.pointwise[static_cast<int>(step.pointwise)][type],
                        .form = values_[id].form,
                        .out = assembler_.temporary(step.type, values_[id].form),
                        .elementwise = true};
    if (formula != nullptr) {
      operation.name = formula->text;
      operation.routine = formula->map;
      operation.summing = formula->sum;
    }
    for (const int arg : args) operation.in.push_back(values_[arg].held_in);
    values_[id].held_in = assembler_.emit(list, std::move(operation));
  }

  int number(int list, const Step& step, Number immediate) {
    const bool is_slot = step.kind == Kind::scalar;
    Operation operation{.name = is_slot ? "scalar" : "constant",
                        .routine = number_routine(step.type, is_slot),
                        .out = assembler_.temporary(step.type, uniform)};
    operation.extras.immediate = immediate;
    return assembler_.emit(list, std::move(operation));
  }

  void compute(int list, int id) {
    const Step& step = program_.steps[id];
    Value& value = values_[id];
    const int first = step.args[0] < 0 ? -1 : values_[step.args[0]].held_in;
    int result = -1;
    switch (step.kind) {
      case Kind::load:
      case Kind::product:  // An Epilogue makes the product an input.
        result = access_.load(list, step.slot);
        break;
      case Kind::lookup:
        result = access_.look_up(list, step, first);
        break;
      case Kind::scalar:
        result = number(list, step, {.integer = step.slot});
        break;
      case Kind::constant:
        result = number(list, step, step.constant);
        break;
      case Kind::length: {
        const int64 length = program_.swept.empty() ? 1 : schedule_.swept.size();
        const bool is_real = step.type == DType::float32 || step.type == DType::float64;
        result = number(
            list, step,
            is_real ? Number{.real = static_cast<double>(length)} : Number{.integer = length});
        break;
      }
      case Kind::position:
        result = assembler_.emit(list, {.name = "positions",
                                        .routine = write_positions,
                                        .form = swept_,
                                        .out = assembler_.temporary(DType::int64, swept_)});
        break;
      case Kind::cast:
        result = access_.convert(list, first, step.through);
        break;
      case Kind::reduce:
        result = finds_index(step.reduction) ? value.index : value.state;
        break;
      case Kind::scan:
        if (value.state < 0) start(0, id);
        result =
            assembler_.emit(list, {.name = "scan",
                                   .routine = reduction_of(step).scan[schedule_.columns ? 1 : 0],
                                   .form = full,
                                   .out = assembler_.temporary(step.type, full),
                                   .in = {spread_operand(list, step)},
                                   .state = value.state});
        break;
      case Kind::pointwise:
        apply(list, id, {step.args.begin(), step.args.begin() + operand_count(step.pointwise)},
              nullptr);
        return;
    }
    value.held_in = is_only_moved(id, assembler_[result].dtype)
                        ? result
                        : access_.convert(list, result, step.type);
  }

  /// Whether widening would be wasted, since the step goes only to an output of the narrow dtype.
  [[nodiscard]] bool is_only_moved(int id, DType narrow) const {
    const DType wide = program_.steps[id].type;
    const bool is_float = narrow >= DType::float16;
    if (values_[id].uses != 1 || narrow == DType::boolean || size_of(narrow) >= size_of(wide) ||
        is_float != (wide >= DType::float16))
      return false;
    return std::ranges::any_of(program_.outputs, [&](const Output& output) {
      return output.step == id && output.operand.dtype == narrow;
    });
  }

  const Program& program_;
  const Schedule& schedule_;
  const Routines& routines_;
  Script& script_;
  Assembler assembler_;
  Access access_;
  Form kept_;
  Form swept_;
  bool one_pass_;
  std::vector<Value> values_;
  std::vector<Lists> lists_;
};

}  // namespace

Script write_script(const Program& program, const Schedule& schedule, const Routines& routines,
                    std::string* listing) {
  Script script;
  Writer(program, schedule, routines, script).write(listing);
  return script;
}

}  // namespace tilery::detail::evaluator
