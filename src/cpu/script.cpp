// Writes the statements for each step, in the lists that the schedule puts it in.

#include "cpu/script.hpp"

#include <algorithm>
#include <utility>

#include "cpu/access.hpp"
#include "cpu/assembler.hpp"
#include "cpu/numbers.hpp"
#include "cpu/schedule.hpp"

namespace tilery::detail::evaluator {
namespace {

using Scope = Schedule::Scope;
using Kind = Step::Kind;

class Writer {
 public:
  Writer(const Program& program, const Tiling& tiling, const Routines& routines, Script& script)
      : program_(program),
        tiling_(tiling),
        routines_(routines),
        script_(script),
        assembler_(tiling),
        access_(program, tiling, routines, assembler_, script),
        schedule_(program, tiling),
        values_(program.steps.size()) {}

  void write(std::string* listing) {
    script_.passes.resize(schedule_.passes());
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
      if (schedule_[id].scope == Scope::prologue) compute(prologue, id);
    }
    for (int pass = 0; pass < std::ssize(lists_); ++pass) {
      for (int id = 0; id < count(); ++id) {
        if (schedule_[id].scope == Scope::row && schedule_[id].pass == pass)
          compute(lists_[pass].before, id);
      }
      write_body(pass);
    }
    for (int k = 0; k < std::ssize(program_.outputs); ++k) {
      if (schedule_.is_stored_by_row(k)) store(epilogue, k, true);
    }
    assembler_.finish(script_, listing);
  }

 private:
  /// A step's registers.
  struct Value {
    int held_in = -1;
    int state = -1;  ///< Of a reduction or a scan.
    int index = -1;
  };

  struct Lists {
    int before, reset, body, merge;
  };

  [[nodiscard]] int count() const { return static_cast<int>(program_.steps.size()); }
  [[nodiscard]] const ReductionRoutines& reduction_of(const Step& step) const {
    return routines_.reductions[static_cast<int>(step.reduction)]
                               [static_cast<int>(program_.steps[step.args[0]].type)];
  }

  void write_body(int pass) {
    const int body = lists_[pass].body;
    const std::vector<Schedule::Task> tasks = schedule_.tasks(pass, routines_);
    for (int id = 0; id < count(); ++id) {
      if (schedule_.accumulates(id, pass)) accumulate(pass, id);
      if (const auto& [computes, match] = tasks[id]; match) {
        apply(body, id, match->operands, match->pattern);
      } else if (computes) {
        compute(body, id);
      }
    }

    // An output of a pointwise program may be an input, which must not change while it is needed.
    const bool is_delicate =
        tiling_.traversal == Traversal::pointwise && program_.outputs.size() > 1;
    for (const Output& output : program_.outputs) {
      Value& value = values_[output.step];
      if (!is_delicate) break;
      const Register held = assembler_[value.held_in];
      if (held.base != scratch_base)
        value.held_in = access_.copy(body, value.held_in, held.dtype, held.form);
    }
    for (int k = 0; k < std::ssize(program_.outputs); ++k) {
      if (schedule_.stores(k, pass)) store(body, k, !is_delicate);
    }
  }

  void store(int list, int k, bool at_source) {
    access_.store(list, static_cast<int>(program_.inputs.size()) + k,
                  values_[program_.outputs[k].step].held_in, at_source);
  }

  void start(int pass, int id) {
    const Step& step = program_.steps[id];
    Value& value = values_[id];
    value.state = assembler_.state(state_type(step.reduction, program_.steps[step.args[0]].type),
                                   tiling_.row_form());
    std::vector<int> partials{assembler_.partial(value.state)};
    if (finds_index(step.reduction) || reduction_of(step).finish != nullptr) {
      value.index = assembler_.state(DType::int64, tiling_.row_form());
      partials.push_back(assembler_.partial(value.index));
    }
    Statement statement{.name = "reset",
                        .routine = reduction_of(step).reset,
                        .form = tiling_.row_form(),
                        .state = value.state,
                        .index = value.index};
    assembler_.emit(lists_[pass].reset, statement);
    if (tiling_.traversal != Traversal::split) return;
    statement.name = "merge";
    statement.routine = reduction_of(step).merge;
    statement.in = std::move(partials);
    assembler_.emit(lists_[pass].merge, std::move(statement));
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
    Statement* source = assembler_.writer(in, body);
    if (step.reduction == Reduction::sum && !tiling_.columns && source != nullptr &&
        source->summing != nullptr && source->state < 0 &&
        (source->form == full || tiling_.lines().length() == 1)) {
      source->routine = source->summing;
      source->state = values_[id].state;
      return;
    }
    assembler_.emit(
        body, {.name = "reduce",
               .routine = reduction_of(step).reduce[tiling_.columns ? 1 : 0],
               .form = full,
               .in = {in},
               .state = values_[id].state,
               .index = values_[id].index,
               .effort = assembler_[in].dtype == DType::float32 && values_[id].index < 0 ? 2 : 0});
  }

  void apply(int list, int id, const std::vector<int>& args, const Pattern* pattern) {
    const Step& step = program_.steps[id];
    const int type = static_cast<int>(program_.steps[args.back()].type);
    Statement statement{.name = facts_of(step.pointwise).name,
                        .routine = routines_.pointwise[static_cast<int>(step.pointwise)][type],
                        .form = schedule_[id].form,
                        .out = assembler_.temporary(step.type, schedule_[id].form),
                        .elementwise = true,
                        .effort = is_paced(step.pointwise, step.type) ? 1 : 0};
    if (pattern != nullptr) {
      statement.name = pattern->text;
      statement.routine = pattern->map;
      statement.summing = pattern->sum;
      statement.effort = effort_of(*pattern);
    }
    for (const int arg : args) statement.in.push_back(values_[arg].held_in);
    values_[id].held_in = assembler_.emit(list, std::move(statement));
  }

  int number(int list, const Step& step, Number immediate) {
    const bool is_slot = step.kind == Kind::scalar;
    Statement statement{.name = is_slot ? "scalar" : "constant",
                        .routine = number_routine(step.type, is_slot),
                        .out = assembler_.temporary(step.type, uniform)};
    statement.extras.immediate = immediate;
    return assembler_.emit(list, std::move(statement));
  }

  void compute(int list, int id) {
    const Step& step = program_.steps[id];
    Value& value = values_[id];
    const int first = step.args[0] < 0 ? -1 : values_[step.args[0]].held_in;
    int result = -1;
    switch (step.kind) {
      case Kind::load:
      case Kind::result:  // An Epilogue makes the result an input.
        result = access_.load(list, step.slot);
        break;
      case Kind::bounded_load:
        result = access_.load_bounded(list, step);
        break;
      case Kind::coordinate:
        result = access_.coordinates(list, step);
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
        const int64 length = program_.is_pointwise() ? 1 : tiling_.reduced.size();
        const bool is_real = step.type == DType::float32 || step.type == DType::float64;
        result = number(
            list, step,
            is_real ? Number{.real = static_cast<double>(length)} : Number{.integer = length});
        break;
      }
      case Kind::position:
        result = assembler_.emit(
            list, {.name = "positions",
                   .routine = routines_.moves->positions,
                   .form = tiling_.position_form(),
                   .out = assembler_.temporary(DType::int64, tiling_.position_form())});
        break;
      case Kind::cast:
        result = is_only_moved(id, step.through) ? access_.convert(list, first, step.through)
                                                 : access_.round(list, first, step.through);
        break;
      case Kind::bitcast:
        result = access_.reinterpret(list, access_.convert(list, first, step.from), step.through);
        break;
      case Kind::check:  // Only a tuner's trial has one here, and its indices are not the user's.
        result = access_.copy(list, first, step.type, assembler_[first].form);
        break;
      case Kind::reduce:
        result = finds_index(step.reduction) ? value.index : value.state;
        if (reduction_of(step).finish == nullptr) break;
        result = assembler_.emit(list, {.name = "finish",
                                        .routine = reduction_of(step).finish,
                                        .form = tiling_.row_form(),
                                        .out = assembler_.temporary(step.type, tiling_.row_form()),
                                        .state = value.state,
                                        .index = value.index});
        break;
      case Kind::scan:
        script_.scans = true;
        if (value.state < 0) start(0, id);
        result = assembler_.emit(list, {.name = "scan",
                                        .routine = reduction_of(step).scan[tiling_.columns ? 1 : 0],
                                        .form = full,
                                        .out = assembler_.temporary(step.type, full),
                                        .in = {spread_operand(list, step)},
                                        .state = value.state,
                                        .index = value.index});
        break;
      case Kind::pointwise:
        apply(list, id, {step.args.begin(), step.args.begin() + facts_of(step.pointwise).operands},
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
    if (schedule_[id].uses != 1 || narrow == DType::boolean || size_of(narrow) >= size_of(wide) ||
        is_float != (wide >= DType::float16))
      return false;
    return std::ranges::any_of(program_.outputs, [&](const Output& output) {
      return output.step == id && output.array.dtype == narrow;
    });
  }

  const Program& program_;
  const Tiling& tiling_;
  const Routines& routines_;
  Script& script_;
  Assembler assembler_;
  Access access_;
  Schedule schedule_;
  std::vector<Value> values_;
  std::vector<Lists> lists_;
};

}  // namespace

std::vector<Origin> origins_of(const Program& program) {
  std::vector<Origin> origins;
  for (const StridedArray* operand : arrays_of(program))
    origins.push_back({operand->buffer, operand->offset * size_of(operand->dtype)});
  return origins;
}

Script write_script(const Program& program, const Tiling& tiling, const Routines& routines,
                    std::string* listing) {
  Script script;
  Writer(program, tiling, routines, script).write(listing);
  return script;
}

}  // namespace tilery::detail::evaluator
