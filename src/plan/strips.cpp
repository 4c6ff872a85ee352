#include "plan/strips.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include <tilery/core/arithmetic.hpp>

namespace tilery::detail {
namespace {

using Kind = Step::Kind;
using Numbers = std::vector<int64>;

/// Three quarters of what an operator's workspace may be: 16 MB, or 1% of the bytes that it moves.
int64 allowance(int64 moved) { return std::max<int64>(12'000'000, moved / 400 * 3); }

/// Without the steps and inputs that lead to no output.
Program pruned(Program program) {
  std::vector<bool> live(program.steps.size());
  for (const Output& output : program.outputs) live[output.step] = true;
  for (auto step = live.size(); step-- > 0;) {
    for (const int arg : program.steps[step].args) {
      if (arg >= 0 && live[step]) live[arg] = true;
    }
  }
  const std::vector<Operand> inputs = std::exchange(program.inputs, {});
  std::vector<int> places;
  for (Step step : std::exchange(program.steps, {})) {
    places.push_back(static_cast<int>(program.steps.size()));
    if (!live[places.size() - 1]) continue;
    for (int& arg : step.args) arg = arg < 0 ? arg : places[arg];
    if (step.kind == Kind::load) {
      program.inputs.push_back(inputs[step.slot]);
      step.slot = static_cast<int>(program.inputs.size()) - 1;
    }
    program.steps.push_back(step);
  }
  for (Output& output : program.outputs) output.step = places[output.step];
  return program;
}

bool is_zero(const Numbers& strides) {
  return std::ranges::count(strides, 0) == std::ssize(strides);
}

/// Whether a program makes single numbers in one pass, which can be done in pieces and joined.
bool totals(const Program& program) {
  std::vector<bool> late;
  for (const Step& step : program.steps) {
    const bool after =
        std::ranges::any_of(step.args, [&](int arg) { return arg >= 0 && late[arg]; });
    const bool joins = step.kind == Kind::reduce && !after && step.reduction < Reduction::argmax;
    if (!joins && step.kind != Kind::load && step.kind != Kind::scalar &&
        step.kind != Kind::constant && step.kind != Kind::pointwise && step.kind != Kind::cast) {
      return false;
    }
    late.push_back(after || joins);
  }
  return program.kept.empty() && !program.swept.empty() &&
         std::ranges::all_of(program.outputs,
                             [](const Output& y) { return is_zero(y.operand.swept); });
}

/// One of the two kernels, and how the rows are numbered in it: along its kept axes if it finds the
/// values, and along its swept ones if it reduces them.
struct Member {
  ProgramCall call;
  Numbers Program::* extents;
  Numbers Operand::* strides;
  Numbers numbering = {};  ///< The strides of the temporaries between the two.

  [[nodiscard]] int64 rows() const { return element_count(call.program.*extents); }
  [[nodiscard]] auto slowest() const {
    return std::ranges::max_element(numbering) - numbering.begin();
  }

  [[nodiscard]] bool is_dense() const {
    int64 stride = 1;
    for (std::size_t done = 0; done < numbering.size(); ++done) {
      const auto axis = std::ranges::find(numbering, stride);
      if (axis == numbering.end()) return false;
      stride *= (call.program.*extents)[axis - numbering.begin()];
    }
    return true;
  }

  /// Rows [begin, end), both multiples of the slowest stride. The buffers in `local` hold only
  /// those.
  [[nodiscard]] Member part(int64 begin, int64 end, const std::set<int>& local) const {
    Member result = *this;
    const auto axis = slowest();
    const int64 extent = (end - begin) / numbering[axis];
    const auto narrow = [&](Numbers& numbers) {
      if (extent == 1) numbers.erase(numbers.begin() + axis);
    };
    const auto move = [&](Operand& x) {
      const int64 distance =
          local.contains(x.buffer) ? 0 : begin / numbering[axis] * (x.*strides)[axis];
      x.offset += distance;
      x.alignment = static_cast<int>(std::gcd(x.alignment, distance * size_of(x.dtype)));
      narrow(x.*strides);
    };
    Program& program = result.call.program;
    std::ranges::for_each(program.inputs, move);
    std::ranges::for_each(program.outputs, move, &Output::operand);
    (program.*extents)[axis] = extent;
    narrow(program.*extents);
    narrow(result.numbering);
    return result;
  }
};

class Cutter {
 public:
  Cutter(const ProgramCall& finder, const ProgramCall& reducer)
      : finder_{finder, &Program::kept, &Operand::kept},
        reducer_{reducer, &Program::swept, &Operand::swept} {}

  /// Whether the two number their rows alike, in temporaries of their own that are too large.
  bool applies(const std::multiset<int>& uses, int first_temporary) {
    const Program& first = finder_.call.program;
    const Program& second = reducer_.call.program;
    if (first.contraction || !totals(second) || finder_.rows() != reducer_.rows()) return false;
    int64 bytes = 0;
    for (const auto& [written, step, summed] : first.outputs) {
      if (summed) return false;
      std::size_t readers = 0;
      for (const Operand& read : second.inputs) {
        if (read.buffer != written.buffer) continue;
        if (finder_.numbering.empty()) {
          finder_.numbering = written.kept;
          reducer_.numbering = read.swept;
        }
        if (written.kept != finder_.numbering || read.swept != reducer_.numbering ||
            read.offset != written.offset || !is_zero(written.swept)) {
          return false;
        }
        ++readers;
      }
      if (written.buffer >= first_temporary && readers > 0 &&
          uses.count(written.buffer) == readers + 1) {
        local_.insert(written.buffer);
        bytes += size_of(written.dtype);
      }
    }
    if (local_.empty() || !finder_.is_dense() || !reducer_.is_dense()) return false;
    most_rows_ = allowance(bytes_moved(first) - (bytes * finder_.rows())) / bytes;
    return finder_.rows() > most_rows_ && grain(finder_, reducer_) < finder_.rows();
  }

  /// The stages that take the two's place.
  std::vector<ProgramCall> cut(std::vector<int64>& sizes, int first_temporary) && {
    ProgramCall last = reducer_.call;
    halve(finder_, reducer_);
    const auto strips = std::ssize(stages_) / 2;
    for (const Output& output : finder_.call.program.outputs) {
      if (!local_.contains(output.operand.buffer)) continue;
      sizes[output.operand.buffer - first_temporary] =
          (output.operand.offset + longest_) * size_of(output.operand.dtype);
    }

    // Each reduction leaves a result for every strip, and `last` reads those in its operand's
    // place.
    Program& program = last.program;
    program.swept = {strips};
    for (Operand& x : program.inputs) x.swept = {0};
    for (Output& y : program.outputs) y.operand.swept = {0};
    std::vector<Output> partials;
    std::vector<int> places;
    for (Step step : std::exchange(program.steps, {})) {
      for (int& arg : step.args) arg = arg < 0 ? arg : places[arg];
      if (step.kind == Kind::reduce) {
        const Operand results{
            step.type, first_temporary + static_cast<int>(sizes.size()), 0, 16, {}, {1}};
        sizes.push_back(strips * size_of(step.type));
        partials.push_back({results, static_cast<int>(places.size())});
        step.args[0] = static_cast<int>(program.steps.size());
        program.steps.push_back(
            {.type = step.type, .slot = static_cast<int>(program.inputs.size())});
        program.inputs.push_back(results);
      }
      places.push_back(static_cast<int>(program.steps.size()));
      program.steps.push_back(step);
    }
    for (Output& y : program.outputs) y.step = places[y.step];
    program = pruned(std::move(program));

    for (int64 strip = 0; strip < strips; ++strip) {
      Program& own = stages_[(2 * strip) + 1].program;
      own.outputs = partials;
      for (auto& [y, step, summed] : own.outputs) {
        y = {y.dtype, y.buffer, strip, size_of(y.dtype), {}, Numbers(own.swept.size())};
      }
      own = pruned(std::move(own));
    }
    stages_.push_back(std::move(last));
    return std::move(stages_);
  }

 private:
  /// Both can be cut at its multiples.
  static int64 grain(const Member& a, const Member& b) {
    return std::lcm(a.numbering[a.slowest()], b.numbering[b.slowest()]);
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the number of strips.
  void halve(const Member& finder, const Member& reducer) {
    const int64 rows = finder.rows();
    const int64 unit = grain(finder, reducer);
    if (rows <= most_rows_ || unit >= rows) {
      longest_ = std::max(longest_, rows);
      stages_.insert(stages_.end(), {finder.call, reducer.call});
      return;
    }
    // Strips that start at round numbers keep their alignment, and so share their compiled kernels.
    const int64 half = rows / unit / 2;
    const int64 middle = (half < 16 ? half : half / 16 * 16) * unit;
    halve(finder.part(0, middle, local_), reducer.part(0, middle, local_));
    halve(finder.part(middle, rows, local_), reducer.part(middle, rows, local_));
  }

  Member finder_;
  Member reducer_;
  std::set<int> local_;
  int64 most_rows_ = 0;
  int64 longest_ = 0;
  std::vector<ProgramCall> stages_;
};

}  // namespace

void cut_into_strips(ExecutionPlan& plan, std::vector<int64>& sizes, int first_temporary) {
  if (std::reduce(sizes.begin(), sizes.end()) <= allowance(0)) return;
  auto& stages = plan.stages;
  std::multiset<int> uses;
  for (const auto& stage : stages) {
    for (const int buffer : buffers_used(stage)) uses.insert(buffer);
  }
  for (auto second = std::ssize(stages) - 1; second > 0; --second) {
    const auto* finder = std::get_if<ProgramCall>(&stages[second - 1]);
    const auto* reducer = std::get_if<ProgramCall>(&stages[second]);
    if (finder == nullptr || reducer == nullptr) continue;
    Cutter cutter(*finder, *reducer);
    if (!cutter.applies(uses, first_temporary)) continue;
    const std::vector<ProgramCall> calls = std::move(cutter).cut(sizes, first_temporary);
    const auto first = stages.begin() + --second;
    stages.insert(stages.erase(first, first + 2), calls.begin(), calls.end());
  }
}

}  // namespace tilery::detail
