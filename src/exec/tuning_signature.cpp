#include "exec/tuning_signature.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <string>
#include <string_view>

#include "runtime/cache_entry.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

std::string extent_classes(const auto& extents) {
  std::string text = "(";
  for (const std::int64_t extent : extents) {
    text += join(std::bit_width(static_cast<std::uint64_t>(extent - 1)), " ");
  }
  return text + ")";
}

std::string stride_classes(const auto& strides) {
  std::string text = "[";
  for (const std::int64_t stride : strides)
    text += join(std::clamp<std::int64_t>(stride, -2, 2), " ");
  return text + "]";
}

std::string describe(const Operand& x) {
  return join(x.dtype, " ", x.alignment, stride_classes(x.kept), stride_classes(x.swept));
}

std::string describe(const Factor& x) {
  return join(x.dtype, " ", x.alignment, extent_classes(x.shape), stride_classes(x.strides));
}

std::string functions_of(const Program& program) {
  std::set<std::string_view> names;
  for (const Step& step : program.steps) {
    if (step.kind == Step::Kind::pointwise) names.insert(facts_of(step.pointwise).name);
    if (step.kind == Step::Kind::reduce) names.insert("reduce");
    if (step.kind == Step::Kind::scan) names.insert("scan");
  }
  std::string text;
  for (const std::string_view name : names) text += join(" ", name);
  return text;
}

}  // namespace

std::uint64_t tuning_signature(const Program& program) {
  std::string text = extent_classes(program.kept) + extent_classes(program.swept);
  for (const Operand& input : program.inputs) text += "<" + describe(input);
  for (const Output& output : program.outputs) text += ">" + describe(output.operand);
  for (const Factor& factor : factors_of(program)) text += "*" + describe(factor);
  for (const std::int64_t option : options_of(program)) text += join(",", option);
  return checksum(text + functions_of(program));
}

}  // namespace tilery::detail
