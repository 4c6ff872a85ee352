#include "cuda/emit.hpp"

#include <algorithm>

#include <tilery/core/arithmetic.hpp>

#include "cuda/arithmetic.hpp"
#include "cuda/batch.hpp"
#include "cuda/operands.hpp"

namespace tilery::detail::emitter {
namespace {

using Kind = Tiling::Kind;
using std::to_string;

class Writer {
 public:
  Writer(const Program& program, const Tiling& tiling)
      : program_(program),
        tiling_(tiling),
        matrix_(matrix_of(program, tiling.generic)),
        passes_(passes_of(program, !tiling.holds())),
        axis_(matrix_.reduction_axis),
        arithmetic_(program, result_.parameters, axis_ == 0 ? "p.rows" : "p.cols",
                    matrix_.length(axis_) < int64{1} << 30 ? "int32" : "int64") {}

  Launch write(int64 reserved) && {
    result_.scratch_bytes = reserved;
    declare_schedule();
    if (tiling_.batched) line("schedule.skip(member.first_block)");
    operands_.declare(program_, matrix_, arithmetic_);
    operands_.hold();
    // Neighbours can then share the rounds of Philox, or an optimiser's powers of its step.
    if (operands_.draws() || tiling_.batched) {
      for (const std::string& text : arithmetic_.hold_numbers()) line(text);
    }
    choose_kept();
    if (persists()) start_loop();
    int pass = 0;
    for (const std::vector<int>& steps : passes_.reductions) {
      for (const std::vector<int>& group : in_groups(steps)) reduce(pass, group);
      // This frees the registers of what only later launches read.
      if (tiling_.kind == Kind::split) line("if (p.launch == ", to_string(pass), ") return");
      ++pass;
    }
    if (passes_.scan >= 0) {
      scan(pass++);
    } else {
      store("write", pass, passes_.full_outputs);
    }
    store("write_once", pass, passes_.row_outputs);
    if (persists()) sum_rows();
    plan_launches(pass);
    const std::string name = schedule_name(tiling_, matrix_, passes_);
    if (tiling_.batched) {
      define_batch(result_, entry_name(name, program_), includes(), body_.text);
    } else {
      result_.define(entry_name(name, program_), includes(), body_.text, tiling_.resident);
    }
    return launch_of(std::move(result_), program_, name, tiling_.configuration());
  }

 private:
  Parameters& parameters() { return result_.parameters; }
  void line(const auto&... parts) { body_.line(parts...); }

  [[nodiscard]] std::string includes() const {
    std::string text;
    if (tiling_.shifted) text += "#include <tilery/fusion/shifted.hpp>\n";
    if (axis_ >= 0) text += "#include <tilery/fusion/reduction.hpp>\n";
    if (body_.text.find("as_matrix") != std::string::npos) {
      text += "#include <tilery/core/fast_divide.hpp>\n#include <tilery/transform/as_matrix.hpp>\n";
    }
    return text;
  }

  void declare_schedule() {
    const Tiling& t = tiling_;
    line("using Context = GpuContext<GpuThreadGroup<" +
         comma_separated({to_string(t.threads), to_string(t.cluster), to_string(t.vector),
                          to_string(t.width)}) +
         ">>");
    const int divisor = t.shifted || matrix_.cols % t.vector == 0 ? t.vector : 1;
    std::vector<std::string> types{std::string(t.shifted ? "Shifted" : "") +
                                   "Frame<Context, Shape<" + to_string(t.rows) + ", " +
                                   to_string(t.cols) + ">, " + to_string(divisor) +
                                   (t.shifted && passes_.scan >= 0 ? ", true>" : ">")};
    std::vector<std::string> values{"start<Context>()", parameters().integer("rows", matrix_.rows),
                                    parameters().integer("cols", matrix_.cols)};
    if (axis_ >= 0) {
      types.push_back(to_string(axis_));
      types.emplace_back(tiling_.holds()         ? "Traversal::held"
                         : t.kind == Kind::split ? "Traversal::split"
                                                 : "Traversal::streamed");
    }
    if (!tiling_.holds()) {
      std::vector<std::string> parts{
          parameters().integer("tiles", divide_up(t.tiles(matrix_, axis_), t.parts))};
      if (t.kind == Kind::split) {
        parts.insert(parts.end(), {parameters().integer("parts", t.parts), parameters().launch(),
                                   parameters().scratch()});
      }
      values.push_back("Parts{" + comma_separated(parts) + "}");
    }
    line((axis_ < 0 ? "PointwiseSchedule<" : "ReductionSchedule<") + comma_separated(types) +
         "> schedule(" + comma_separated(values) + ")");
  }

  /// The compiler shares plain arithmetic between the passes over a held tile, but not assembly.
  void choose_kept() {
    const bool has_room = tiling_.holds() && tiling_.values_per_thread() <= most_widened;
    if (axis_ < 0 || !has_room || tiling_.shifted || passes_.scan >= 0) return;
    std::vector<bool> candidates = varying(program_, matrix_, axis_);
    for (int step = 0; step < std::ssize(candidates); ++step)
      candidates[step] = candidates[step] && arithmetic_.is_assembly(step);
    to_keep_ = shared_steps(program_, passes_, candidates);
  }

  /// What a scalar function of these roots computes, once the tiles that it reads have been made.
  std::vector<int> steps_for(const std::vector<int>& roots) {
    for (const int step : needed_by(program_, roots, arithmetic_.kept())) {
      if (to_keep_.erase(step) == 0) continue;
      const std::vector<int> steps = needed_by(program_, {step}, arithmetic_.kept());
      const std::vector<Leaf> leaves = arithmetic_.leaves(steps);
      const std::string function = arithmetic_.function(leaves, steps, {Arithmetic::value(step)});
      arithmetic_.keep(step);
      line("const auto ", arithmetic_.leaf(step).name, " = schedule.compute(", function,
           operands_.arguments(leaves, 0), ")");
    }
    return needed_by(program_, roots, arithmetic_.kept());
  }

  [[nodiscard]] bool persists() const { return tiling_.kind == Kind::persistent; }

  /// A persistent block loops over its tiles, and starts to load each before it works on the last.
  void start_loop() {
    for (const int i : passes_.summed_outputs) {
      const DType type = program_.steps[program_.outputs[i].step].type;
      line("auto sums", to_string(i), " = schedule.start_sums<", type_name(type), ">()");
    }
    body_.text += "  do {\n";
    operands_.hold_next();
  }

  void sum_rows() {
    for (const int i : passes_.summed_outputs) {
      const Stores stores = stores_of({i});
      const std::vector<Leaf> leaves = arithmetic_.leaves(stores.steps);
      line("schedule.add_rows(sums", to_string(i), ", ",
           arithmetic_.function(leaves, stores.steps, stores.results),
           operands_.arguments(leaves, 0), ")");
    }
    line("} while (schedule.advance())");
    for (const int i : passes_.summed_outputs) {
      line("schedule.write_sums(out", to_string(i), ", sums", to_string(i), ")");
    }
  }

  /// At most, with padding.
  [[nodiscard]] int state_bytes(int step) const {
    const Step& own = program_.steps[step];
    return is_search(own) || is_scaled(own) || passes_.totals.contains(step) ? most_state_bytes : 8;
  }

  /// Reductions that go together share a loop and an exchange, whose scratch memory holds a state
  /// for each thread.
  [[nodiscard]] std::vector<std::vector<int>> in_groups(const std::vector<int>& steps) const {
    const int limit = std::min(64, 32768 / (tiling_.threads * tiling_.cluster));
    std::vector<std::vector<int>> groups;
    int room = 0;
    for (const int step : steps) {
      if (state_bytes(step) > room) {
        groups.emplace_back();
        room = limit;
      }
      groups.back().push_back(step);
      room -= state_bytes(step);
    }
    return groups;
  }

  /// A Pass, with room for the partial results of these steps if it is split.
  std::string pass_of(int pass, const std::vector<int>& steps = {}) {
    if (tiling_.kind != Kind::split || steps.empty()) return "{" + to_string(pass) + "}";
    const std::string offset =
        parameters().integer("offset" + to_string(steps[0]), result_.scratch_bytes);
    int64 bytes = 0;
    for (const int step : steps) bytes += state_bytes(step);
    result_.scratch_bytes += round_up<int64>(bytes * tiling_.parts * matrix_.length(1 - axis_), 16);
    return "{" + to_string(pass) + ", " + offset + "}";
  }

  /// The full outputs that need no reduction. A pass that streams writes them as it goes, since a
  /// later one would have to read and compute all of it again.
  std::vector<int> take_early_outputs() {
    std::vector<int> early;
    if (tiling_.holds() || tiling_.shifted || passes_.scan >= 0) return early;
    const auto reduces = [&](int step) { return program_.steps[step].kind == Step::Kind::reduce; };
    std::erase_if(passes_.full_outputs, [&](int i) {
      if (std::ranges::any_of(needed_by(program_, {program_.outputs[i].step}), reduces))
        return false;
      early.push_back(i);
      return true;
    });
    return early;
  }

  void reduce(int pass, const std::vector<int>& reductions) {
    std::vector<int> roots;
    std::vector<std::string> reducers;
    std::vector<std::string> terms;
    bool searches = false;
    for (const int step : reductions) {
      roots.push_back(program_.steps[step].args[0]);
      const bool online = passes_.totals.contains(step);
      reducers.push_back(online ? arithmetic_.online_reducer(passes_.totals.at(step))
                                : arithmetic_.reducer(step));
      terms.push_back(online ? arithmetic_.online_term(step) : arithmetic_.term(step));
      searches = searches || is_search(program_.steps[step]);
    }
    const Stores stores = stores_of(take_early_outputs());
    for (const int step : stores.roots) roots.push_back(step);
    const std::vector<int> steps = steps_for(roots);
    std::vector<Leaf> leaves = arithmetic_.leaves(steps);
    if (searches && std::ranges::count(leaves, arithmetic_.positions()) == 0) {
      leaves.push_back(arithmetic_.positions());
    }
    const bool several = reductions.size() > 1;
    std::string call = "schedule.reduce(" + pass_of(pass, reductions) + ", ";
    call += several ? "together(" + comma_separated(reducers) + ")" : reducers[0];
    if (stores.roots.empty()) {
      call += ", " + arithmetic_.function(leaves, steps, terms);
    } else {
      const std::vector both = {one_or_tuple(terms), one_or_tuple(stores.results)};
      call +=
          ", writing(" + stores.targets + ", " + arithmetic_.function(leaves, steps, both) + ")";
    }
    call += operands_.arguments(leaves, pass) + ")";
    if (!several) return name_result(reductions[0], call);
    const std::string all = "group" + to_string(reductions[0]);
    line("const auto " + all + " = unzip(" + call + ")");
    for (std::size_t i = 0; i < reductions.size(); ++i) name_result(reductions[i], member(i, all));
  }

  static std::string member(std::size_t index, const std::string& tuple) {
    return "tilery::get<" + to_string(index) + ">(" + tuple + ")";
  }

  void name_result(int step, const std::string& tile) {
    const std::string name = arithmetic_.leaf(step).name;
    const auto total = passes_.totals.find(step);
    if (total == passes_.totals.end()) return line("const auto ", name, " = ", tile);
    const std::string both = "both" + to_string(step);
    line("const auto ", both, " = maxima_and_sums(", tile, ")");
    line("const auto ", name, " = ", member(0, both));
    line("const auto ", arithmetic_.leaf(total->second).name, " = ", member(1, both));
  }

  struct Stores {
    std::string targets;
    std::vector<int> steps;
    std::vector<std::string> results;
    std::vector<int> roots;
  };

  Stores stores_of(const std::vector<int>& outputs) {
    std::vector<int> roots;
    std::vector<std::string> targets;
    std::vector<std::string> results;
    for (const int i : outputs) {
      roots.push_back(program_.outputs[i].step);
      targets.push_back("out" + to_string(i));
      results.push_back(Arithmetic::result(program_.outputs[i]));
    }
    return {one_or_tuple(targets), steps_for(roots), results, roots};
  }

  void store(const std::string& method, int pass, const std::vector<int>& outputs) {
    if (outputs.empty()) return;
    const Stores stores = stores_of(outputs);
    const std::vector<Leaf> leaves = arithmetic_.leaves(stores.steps);
    std::string call = "schedule." + method + "(" + (axis_ < 0 ? "" : pass_of(pass) + ", ");
    call += stores.targets + ", " + arithmetic_.function(leaves, stores.steps, stores.results);
    line(call + operands_.arguments(leaves, pass) + ")");
  }

  void scan(int pass) {
    const Stores stores = stores_of(passes_.full_outputs);
    const std::vector<int> before = needed_by(program_, {program_.steps[passes_.scan].args[0]});
    std::vector<int> both = before;
    both.insert(both.end(), stores.steps.begin(), stores.steps.end());
    std::erase(both, passes_.scan);
    const std::vector<Leaf> leaves = arithmetic_.leaves(both);
    std::vector<Leaf> with_scan = leaves;
    with_scan.insert(with_scan.begin(), arithmetic_.leaf(passes_.scan));
    std::string call =
        "schedule.scan(" + pass_of(pass, {passes_.scan}) + ", " + arithmetic_.reducer(passes_.scan);
    call += ", " + arithmetic_.function(leaves, before, {arithmetic_.term(passes_.scan)});
    call += ", " + stores.targets + ", " +
            arithmetic_.function(with_scan, stores.steps, stores.results);
    line(call + operands_.arguments(leaves, pass) + ")");
  }

  void plan_launches(int last) {
    result_.threads = tiling_.threads;
    result_.cluster = tiling_.cluster;
    for (int launch = tiling_.kind == Kind::split ? 0 : last; launch <= last; ++launch) {
      int64 counts[] = {tiling_.tiles(matrix_, 0), tiling_.tiles(matrix_, 1)};
      if (persists()) {
        counts[0] = tiling_.parts;
      } else if (axis_ >= 0) {
        counts[axis_] = launch == last && passes_.full_outputs.empty() ? 1 : tiling_.parts;
      }
      const int64 z = divide_up(counts[0], most_grid_rows);
      result_.grids.push_back({static_cast<uint32>(counts[1]),
                               static_cast<uint32>(divide_up(counts[0], z)),
                               static_cast<uint32>(z)});
    }
  }

  const Program& program_;
  const Tiling& tiling_;
  Matrix matrix_;
  Passes passes_;
  int axis_;
  GpuCode result_;
  Arithmetic arithmetic_;
  std::set<int> to_keep_;  ///< Steps that become tiles just before their first use.
  Body body_;
  Operands operands_{tiling_, result_.parameters, body_};
};

}  // namespace

Launch emit(const Program& program, const Tiling& tiling, int64 reserved) {
  return Writer(program, tiling).write(reserved);
}

}  // namespace tilery::detail::emitter
