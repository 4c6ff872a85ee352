#include "cuda/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "cuda/passes.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

using Kind = Step::Kind;
using std::to_string;

std::string function_of(Pointwise pointwise) {
#define TILERY_ROW(name, Function, ...) "fn::" #Function,
  constexpr const char* names[] = {TILERY_POINTWISE_PRIMITIVES(TILERY_ROW)};
#undef TILERY_ROW
  return names[static_cast<std::size_t>(pointwise)];
}

/// The shortest text that reads back as exactly this number.
std::string literal(Number number, DType type) {
  if (!graph::is_real(type)) {
    const bool unspeakable = number.integer == std::numeric_limits<std::int64_t>::min();
    return unspeakable ? "lowest<int64>()" : to_string(number.integer);
  }
  if (std::isnan(number.real)) return "quiet_nan<float>()";
  if (std::isinf(number.real)) return number.real > 0 ? "highest<float>()" : "lowest<float>()";
  std::array<char, 32> buffer{};
  const std::string text(buffer.data(),
                         std::to_chars(buffer.begin(), buffer.end(), number.real).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

/// Whether a step is exp(x - max(x)) in a program that writes whole rows only in 16 bits or fewer.
/// The fast exponential then errs, by 2 + 1.2|x - max(x)| float ulps, far below what can be seen:
/// its large errors fall on the terms that hardly count in a sum.
bool may_approximate(const Program& program, const Step& step) {
  return maximum_under(program, step) >= 0 &&
         std::ranges::all_of(program.outputs, [&](const Output& output) {
           return size_of(output.array.dtype) <= 2 || program.is_per_row(output.array);
         });
}

/// Whether a step is read by nothing but sums, whose rounding is not promised.
bool is_only_summed(const Program& program, int step) {
  const auto reads = [&](const Step& user) {
    const bool sums = user.kind == Kind::reduce && user.reduction == Reduction::sum;
    return !sums && std::ranges::count(user.args, step) > 0;
  };
  return std::ranges::none_of(program.steps, reads);
}

/// Each step rounds as it would alone, and so has one value in every pass, schedule and kernel.
std::string function_of(const Program& program, int step) {
  const Step& s = program.steps[step];
  if (may_approximate(program, s)) return "fn::ApproxExp";
  const bool could_fuse = s.pointwise == Pointwise::add || s.pointwise == Pointwise::sub ||
                          (s.pointwise == Pointwise::mul && !is_only_summed(program, step));
  const bool real = s.type == DType::float32 || s.type == DType::float64;
  const std::string function = function_of(s.pointwise);
  return real && could_fuse ? "fn::Unfused<" + function + ">" : function;
}

std::string skips_nan(const Step& search) {
  return search.reduction >= Reduction::nanargmax ? "true" : "false";
}

}  // namespace

std::string comma_separated(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

std::string one_or_tuple(const std::vector<std::string>& items) {
  return items.size() == 1 ? items[0] : "tilery::make_tuple(" + comma_separated(items) + ")";
}

std::string stored_type(DType dtype) {
  return std::string(type_name(dtype == DType::boolean ? DType::uint8 : dtype));
}

std::string Arithmetic::type(int step) const {
  return std::string(type_name(program_.steps[step].type));
}

Leaf Arithmetic::leaf(int step) const {
  const Step& s = program_.steps[step];
  if (kept_.contains(step)) return {"kept" + to_string(step), type(step)};
  if (s.kind == Kind::position) return positions();
  if (s.kind == Kind::result) return {"product", type(step)};
  if (s.kind == Kind::check) return {"inside" + to_string(step), "bool"};
  if (s.kind == Kind::lookup) return {"table" + to_string(s.slot), "auto"};
  if (s.has_input()) return {"x" + to_string(s.slot), stored_type(program_.inputs[s.slot].dtype)};
  if (is_scaled(s)) return {"r" + to_string(step), "Scaled<" + type(step) + ">"};
  return {"r" + to_string(step),
          is_search(s) ? "Ranked<" + type(s.args[0]) + ", " + index_ + ">" : type(step)};
}

std::vector<Leaf> Arithmetic::leaves(const std::vector<int>& steps) const {
  std::vector<Leaf> found;
  for (const int step : steps) {
    const Step& s = program_.steps[step];
    const bool reads_tile =
        is_leaf(s) || kept_.contains(step) || s.kind == Kind::lookup || s.kind == Kind::check;
    if (!reads_tile) continue;
    if (std::ranges::find(found, leaf(step)) == found.end()) found.push_back(leaf(step));
  }
  return found;
}

bool Arithmetic::is_assembly(int step) const {
  const Step& s = program_.steps[step];
  return s.type == DType::float32 &&
         (s.kind == Kind::cast ? graph::is_real(s.through) && size_of(s.through) < 4
                               : may_approximate(program_, s));
}

std::string Arithmetic::expression(int step) const {
  if (kept_.contains(step)) return leaf(step).name;
  const Step& s = program_.steps[step];
  const std::string to = "convert<" + type(step) + ">(";
  const auto truth = [&] { return program_.inputs[s.slot].dtype == DType::boolean ? " != 0" : ""; };
  std::vector<std::string> args;
  for (const int arg : s.args) {
    if (arg >= 0) args.push_back(value(arg));
  }
  switch (s.kind) {
    case Kind::load:
    case Kind::bounded_load:
    case Kind::coordinate:
      return to + leaf(step).name + truth() + ")";
    case Kind::scalar:
      return holds_numbers_ ? "number" + std::to_string(step) : parameters_.scalar(s.slot, s.type);
    case Kind::constant:
      return literal(s.constant, s.type);
    case Kind::length:
      return to + length_ + ")";
    case Kind::pointwise:
      if (s.pointwise == Pointwise::equal) {
        for (const int i : {0, 1}) {
          if (program_.steps[s.args[i]].kind != Kind::position) continue;
          return "is_at(" + positions().name + ", " + args[1 - i] + ")";
        }
      }
      return function_of(program_, step) + "{}(" + comma_separated(args) + ")";
    case Kind::bitcast:
      return join(to, "bit_cast<", type_name(s.through), ">(convert<", type_name(s.from), ">(",
                  args[0], ")))");
    case Kind::check:
      return join(
          parameters_.index_check(join("check", step), {s.slot, s.range.begin, s.range.end}), "(",
          args[0], ", ", leaf(step).name, ")");
    case Kind::cast:
      if (s.type == DType::float32 && program_.steps[s.args[0]].type == s.type) {
        return join("rounded_to<", type_name(s.through), ">(", args[0], ")");
      }
      return to + "convert<" + std::string(type_name(s.through)) + ">(" + args[0] + "))";
    case Kind::lookup:
      return "look_up<" + type(step) + ">(" +
             comma_separated({leaf(step).name, args[0],
                              parameters_.integer("extent" + to_string(step), s.range.end),
                              parameters_.integer("stride" + to_string(step), s.stride)}) +
             ")" + truth();
    default:
      if (is_scaled(s)) return "unscaled(" + leaf(step).name + ")";
      return is_search(s) ? "Found<" + skips_nan(s) + ">{}(" + leaf(step).name + ")"
                          : leaf(step).name;
  }
}

std::vector<std::string> Arithmetic::hold_numbers() {
  std::vector<std::string> lines;
  for (int step = 0; step < std::ssize(program_.steps); ++step) {
    if (program_.steps[step].kind == Kind::scalar)
      lines.push_back("const auto number" + std::to_string(step) + " = " + expression(step));
  }
  holds_numbers_ = true;
  return lines;
}

std::string Arithmetic::function(const std::vector<Leaf>& leaves, const std::vector<int>& steps,
                                 const std::vector<std::string>& results) const {
  std::vector<std::string> declared;
  declared.reserve(leaves.size());
  for (const Leaf& each : leaves) declared.push_back(each.type + " " + each.name);
  std::string text = "[&](" + comma_separated(declared) + ") {\n";
  for (const int step : steps) {
    text += "    const " + type(step) + " " + value(step) + " = " + expression(step) + ";\n";
  }
  return text + "    return " + one_or_tuple(results) + ";\n  }";
}

std::string Arithmetic::reducer(int step) const {
  const Step& s = program_.steps[step];
  if (is_search(s)) {
    const bool largest = s.reduction == Reduction::argmax || s.reduction == Reduction::nanargmax;
    return "ranking<" +
           comma_separated({type(s.args[0]), index_, largest ? "true" : "false", skips_nan(s)}) +
           ">()";
  }
  if (is_scaled(s)) return "multiplying_scaled<" + type(step) + ">()";
  constexpr const char* names[] = {"summing", "multiplying", "maximising", "minimising"};
  return std::string(names[static_cast<std::size_t>(s.reduction)]) + "<" + type(step) + ">()";
}

std::string Arithmetic::term(int step) const {
  const Step& s = program_.steps[step];
  if (is_scaled(s)) return "scaled(" + value(s.args[0]) + ")";
  return is_search(s) ? leaf(step).type + "{" + value(s.args[0]) + ", position}" : value(s.args[0]);
}

std::string Arithmetic::online_reducer(int total) const {
  const int exponential = program_.steps[total].args[0];
  return "summing_exponentials<" + type(total) + ", " + function_of(program_, exponential) + ">()";
}

std::string Arithmetic::online_term(int row_max) const {
  return "MaxAndSum<" + type(row_max) + ">{" + term(row_max) + ", 1}";
}

std::string Arithmetic::result(const Output& output) {
  return output.array.dtype == DType::boolean ? "uint8{convert<bool>(" + value(output.step) + ")}"
                                              : value(output.step);
}

}  // namespace tilery::detail::emitter
