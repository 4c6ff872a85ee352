#include "cuda/operands.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "cuda/views.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

using std::to_string;

}  // namespace

void Operands::declare(const Program& program, const Matrix& matrix, const Arithmetic& arithmetic) {
  const int axis = matrix.reduction_axis;
  draws_ = std::ranges::count(program.steps, Pointwise::philox, &Step::pointwise) != 0;
  std::set<std::string> seen;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    const Step& s = program.steps[step];
    if (s.kind == Step::Kind::check)
      declare_inside(program, matrix, step, arithmetic.leaf(step).name);
    if (!s.has_input()) continue;
    const std::string leaf = arithmetic.leaf(step).name;
    if (!seen.insert(leaf).second) continue;
    const MatrixOperand& x = matrix.inputs[s.slot];
    const bool table = s.kind == Step::Kind::lookup;
    declare_input(s, x, matrix, "in_" + leaf);
    if (axis >= 0 && !x.side(axis).varies()) {
      held_.push_back(leaf);
    } else if (tiling_.holds() && matrix.is_full(x) && !table) {
      held_.push_back(leaf);
      if (tiling_.values_per_thread() > most_widened) packed_.push_back(leaf);
    } else {
      sources_[leaf] = "in_" + leaf;
    }
  }
  for (std::size_t i = 0; i < matrix.outputs.size(); ++i) {
    const MatrixOperand& y = matrix.outputs[i];
    declare(y, matrix, "out" + to_string(i), join("operand<", variation(y, matrix, true), ">"),
            true);
  }
  const Leaf positions = arithmetic.positions();
  sources_[positions.name] = "Positions<" + positions.type + ", " + to_string(axis) + ">{}";
}

void Operands::declare_input(const Step& step, const MatrixOperand& x, const Matrix& matrix,
                             const std::string& name) {
  const std::string form = variation(x, matrix, false);
  const auto numbers = [&](int64 first, int64 second) {
    const std::string declared = parameters_.integer(name + "_first", first);
    return join(", ", declared, ", ", parameters_.integer(name + "_second", second));
  };
  const int64 offset = x.operand->offset;
  if (step.kind == Step::Kind::lookup) {
    declare(x, matrix, name, join("table<", form, ">"), false);
  } else if (step.kind == Step::Kind::bounded_load) {
    declare(x, matrix, name, join("straying<", form, ">"), false,
            numbers(step.range.begin - offset, step.range.end - offset));
  } else if (step.kind == Step::Kind::coordinate) {
    const int64 run =
        x.cols.linear() ? tiling_.vector : std::gcd(tiling_.vector, x.cols.extents.back());
    // Neighbours can then share the rounds of Philox.
    const auto is_aligned = [&](int64 distance) { return distance % run == 0; };
    const bool counts = draws_ && !tiling_.generic && x.cols.fastest_stride() == 1 &&
                        is_aligned(offset) && std::ranges::all_of(x.rows.strides, is_aligned) &&
                        std::all_of(x.cols.strides.begin(), x.cols.strides.end() - 1, is_aligned);
    declare(x, matrix, name,
            join("coordinates<", form, ", ", run, ", ", type_name(x.operand->dtype),
                 counts ? ", true>" : ">"),
            false, numbers(offset, x.cols.fastest_stride()));
  } else if (const int run = x.repeats(tiling_.vector); run > 1) {
    declare(x, matrix, name, join("repeating<", form, ", ", run, ">"), false);
  } else {
    declare(x, matrix, name, join("operand<", form, ">"), false);
  }
}

void Operands::declare_inside(const Program& program, const Matrix& matrix, int step,
                              const std::string& leaf) {
  // Along an axis of one element, a full operand's other lanes lie past the edge too.
  const auto varies = [&](int axis) -> bool {
    return varying(program, matrix, axis)[step] || matrix.length(axis) == 1;
  };
  body_.line("const Inside<", variation(varies(0), varies(1)), "> in_", leaf, "{}");
  if (varies(matrix.reduction_axis == 0 ? 0 : 1)) {
    sources_[leaf] = "in_" + leaf;
  } else {
    held_.push_back(leaf);
  }
}

void Operands::declare(const MatrixOperand& x, const Matrix& matrix, const std::string& name,
                       const std::string& role, bool output, const std::string& more) {
  body_.line("const auto ", name, " = ", role, "(",
             view_of(x, name, output, matrix, tiling_, parameters_), more, ")");
  if (tiling_.shifted && &x == matrix.full().front()) body_.line("schedule.shift_for(", name, ")");
}

void Operands::hold() {
  if (tiling_.kind == Tiling::Kind::split) return;
  const char* declared = tiling_.kind == Tiling::Kind::persistent ? "auto next_" : "const auto ";
  for (const std::string& leaf : held_)
    body_.line(declared, leaf, " = schedule.hold(in_", leaf, ")");
}

void Operands::hold_next() {
  for (const std::string& leaf : held_) {
    body_.line("const auto ", leaf, " = next_", leaf);
    body_.line("next_", leaf, " = schedule.hold_next(in_", leaf, ")");
  }
}

std::string Operands::arguments(const std::vector<Leaf>& leaves, int pass) {
  std::string text;
  for (const Leaf& leaf : leaves) {
    if (tiling_.kind == Tiling::Kind::split && std::erase(held_, leaf.name) > 0)
      body_.line("const auto ", leaf.name, " = schedule.hold(in_", leaf.name, ")");
    const auto found = sources_.find(leaf.name);
    if (pass > 0 && std::ranges::count(packed_, leaf.name) > 0) {
      text +=
          ", afresh(" + leaf.name + ", " + parameters_.integer("zero" + to_string(pass), 0) + ")";
    } else {
      text += ", " + (found == sources_.end() ? leaf.name : found->second);
    }
  }
  return text;
}

}  // namespace tilery::detail::emitter
