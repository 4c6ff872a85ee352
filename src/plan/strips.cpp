#include "plan/strips.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include <tilery/core/arithmetic.hpp>

#include "plan/program_builder.hpp"

namespace tilery::detail {
namespace {

using Kind = Step::Kind;

/// Each strip costs two launches, and planning must stay quick under any limit.
constexpr int64 most_strips = 4096;

/// Whether a program makes single numbers in one pass, which can be done in pieces and joined. A
/// product is not, since a piece of it may overflow where the whole does not.
bool totals(const Program& program) {
  std::vector<bool> late;
  for (const Step& step : program.steps) {
    const bool after =
        std::ranges::any_of(step.args, [&](int arg) { return arg >= 0 && late[arg]; });
    const bool joins = step.kind == Kind::reduce && !after && step.reduction < Reduction::argmax &&
                       step.reduction != Reduction::prod;
    if (!joins && step.kind != Kind::load && step.kind != Kind::scalar &&
        step.kind != Kind::constant && step.kind != Kind::pointwise && step.kind != Kind::cast &&
        step.kind != Kind::check) {
      return false;
    }
    late.push_back(after || joins);
  }
  return program.parallel_rank == 0 && std::ranges::all_of(program.outputs, [&](const Output& y) {
           return program.is_per_row(y.array);
         });
}

Dims without_axis(const Dims& numbers, int axis) {
  Dims result = std::span(numbers.begin(), axis);
  while (++axis < numbers.size()) result.push_back(numbers[axis]);
  return result;
}

/// One of the two kernels, and how the rows are numbered along its first axes: the parallel ones if
/// it finds the values, and all of them if it reduces those.
struct Member {
  Stage stage;
  Dims numbering = {};  ///< The strides of the temporaries between the two.

  [[nodiscard]] int64 rows() const {
    return element_count(std::span(stage.program.shape.begin(), numbering.size()));
  }
  [[nodiscard]] int slowest() const {
    return static_cast<int>(std::ranges::max_element(numbering) - numbering.begin());
  }

  [[nodiscard]] bool is_dense() const {
    int64 stride = 1;
    for (int done = 0; done < numbering.size(); ++done) {
      const auto* axis = std::ranges::find(numbering, stride);
      if (axis == numbering.end()) return false;
      stride *= stage.program.shape[static_cast<int>(axis - numbering.begin())];
    }
    return true;
  }

  /// The same kernel for rows [begin, end), which are multiples of the slowest stride. The buffers
  /// in `local` hold only those rows.
  [[nodiscard]] Member part(int64 begin, int64 end, const std::set<int>& local) const {
    Member result = *this;
    const int axis = slowest();
    const int64 extent = (end - begin) / numbering[axis];
    const auto narrow = [&](Dims& numbers) {
      if (extent == 1) numbers = without_axis(numbers, axis);
    };
    Program& program = result.stage.program;
    program.shape[axis] = extent;
    narrow(program.shape);
    narrow(result.numbering);
    if (extent == 1 && axis < program.parallel_rank) --program.parallel_rank;
    for (StridedArray* array : arrays_of(program)) {
      if (!local.contains(array->buffer))
        array->offset += begin / numbering[axis] * array->strides[axis];
      array->shape = program.shape;
      narrow(array->strides);
    }
    return result;
  }
};

class Cutter {
 public:
  Cutter(const Stage& finder, const Stage& reducer) : finder_{finder}, reducer_{reducer} {}

  /// Whether the two number their rows alike, in temporaries of their own that exceed `room`.
  bool applies(const std::multiset<int>& uses, int first_temporary, int64 room) {
    const Program& first = finder_.stage.program;
    const Program& second = reducer_.stage.program;
    if (first.call || !totals(second) || first.rows() != second.row_length()) return false;
    int64 bytes = 0;
    for (const auto& [written, step, summed] : first.outputs) {
      if (summed) return false;
      std::size_t readers = 0;
      for (const StridedArray& read : second.inputs) {
        if (read.buffer != written.buffer) continue;
        if (finder_.numbering.empty()) {
          finder_.numbering = first.parallel(written.strides);
          reducer_.numbering = read.strides;
        }
        if (first.parallel(written.strides) != finder_.numbering ||
            read.strides != reducer_.numbering || read.offset != written.offset ||
            !(first.is_pointwise() || first.is_per_row(written))) {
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
    most_rows_ = std::max({room / bytes, finder_.rows() / most_strips, int64{4}});
    return finder_.rows() > most_rows_ && grain(finder_, reducer_) < finder_.rows();
  }

  /// The stages that take the two's place.
  std::vector<Stage> cut(ExecutionPlan& plan) && {
    halve(finder_, reducer_);
    const auto strips = std::ssize(stages_) / 2;
    for (const Output& output : finder_.stage.program.outputs) {
      if (!local_.contains(output.array.buffer)) continue;
      plan.temporaries[output.array.buffer - plan.first_temporary()] =
          (output.array.offset + longest_) * size_of(output.array.dtype);
    }

    // Each reduction leaves a result for every strip, and the last stage reduces those instead.
    const Program& whole = reducer_.stage.program;
    ProgramBuilder last(whole.name, {strips});
    std::vector<Output> partials;
    const auto joined = [&](int index) {
      const Step& step = whole.steps[index];
      if (step.kind != Kind::reduce) return -1;
      const StridedArray results{
          .dtype = step.type,
          .strides = {1},
          .buffer = plan.first_temporary() + static_cast<int>(plan.temporaries.size())};
      plan.temporaries.push_back(strips * size_of(step.type));
      partials.push_back({results, index});
      return last.reduce(step.reduction, last.load(results));
    };
    const auto single = [](StridedArray array) { return array.strides = {0}, array; };
    const std::vector<int> numbers = last.splice(whole, joined, single);
    for (const Output& output : whole.outputs)
      last.store(single(output.array), numbers[output.step]);

    for (int64 strip = 0; strip < strips; ++strip) {
      Program& own = stages_[(2 * strip) + 1].program;
      ProgramBuilder partial(own.name, own.shape);
      const std::vector<int> same = partial.splice(own, [](int) { return -1; }, std::identity());
      for (auto [array, step, summed] : partials) {
        array.offset = strip;
        array.strides = Dims::filled(own.shape.size(), 0);
        partial.store(array, same[step]);
      }
      own = std::move(partial).unarranged();
      own.parallel_rank = 0;
    }
    stages_.push_back({std::move(last).finish(1), reducer_.stage.scalars});
    return std::move(stages_);
  }

 private:
  /// The number of rows at whose multiples both kernels can be cut.
  static int64 grain(const Member& a, const Member& b) {
    return std::lcm(a.numbering[a.slowest()], b.numbering[b.slowest()]);
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the number of strips.
  void halve(const Member& finder, const Member& reducer) {
    const int64 rows = finder.rows();
    const int64 unit = grain(finder, reducer);
    if (rows <= most_rows_ || unit >= rows) {
      longest_ = std::max(longest_, rows);
      stages_.insert(stages_.end(), {finder.stage, reducer.stage});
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
  std::vector<Stage> stages_;
};

}  // namespace

void cut_into_strips(ExecutionPlan& plan, int64 workspace_limit) {
  // The rest is for the kernels' own partial results.
  const int64 room = workspace_limit / 4 * 3;
  if (std::reduce(plan.temporaries.begin(), plan.temporaries.end()) <= room) return;
  std::vector<Stage>& stages = plan.stages;
  std::multiset<int> uses;
  for (const Stage& stage : stages) {
    const Footprint footprint = footprint_of(stage.program);
    for (const StridedArray& array : footprint.reads) uses.insert(array.buffer);
    for (const StridedArray& array : footprint.writes) uses.insert(array.buffer);
  }
  for (auto second = std::ssize(stages) - 1; second > 0; --second) {
    Cutter cutter(stages[second - 1], stages[second]);
    if (!cutter.applies(uses, plan.first_temporary(), room)) continue;
    const std::vector<Stage> strips = std::move(cutter).cut(plan);
    const auto first = stages.begin() + --second;
    stages.insert(stages.erase(first, first + 2), strips.begin(), strips.end());
  }
}

}  // namespace tilery::detail
