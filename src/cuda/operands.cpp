#include "cuda/operands.hpp"

#include <algorithm>
#include <set>

#include "cuda/views.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

using std::to_string;

/// With more values than this, a thread keeps a held tile packed and widens it again for each pass.
constexpr int most_widened = 48;

}  // namespace

void Operands::declare(const Program& program, const Matrix& matrix, const Arithmetic& arithmetic) {
  const int axis = matrix.reduction_axis;
  std::set<std::string> seen;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    const Step& s = program.steps[step];
    if (s.kind != Step::Kind::load && s.kind != Step::Kind::lookup) continue;
    const std::string leaf = arithmetic.leaf(step).name;
    if (!seen.insert(leaf).second) continue;
    const MatrixOperand& x = matrix.inputs[s.slot];
    const bool table = s.kind == Step::Kind::lookup;
    const int run = table ? 1 : x.repeats(tiling_.vector);
    const std::string form = variation(x, matrix, false);
    declare(x, matrix, "in_" + leaf,
            run > 1 ? join("repeating<", form, ", ", run, ">")
                    : join(table ? "table<" : "operand<", form, ">"),
            false);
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

void Operands::declare(const MatrixOperand& x, const Matrix& matrix, const std::string& name,
                       const std::string& role, bool output) {
  body_.line("const auto ", name, " = ", role, "(",
             view_of(x, name, output, matrix, tiling_, parameters_), ")");
  if (tiling_.shifted && &x == matrix.full().front()) body_.line("schedule.shift_for(", name, ")");
}

void Operands::hold() {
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
