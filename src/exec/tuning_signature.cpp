#include "exec/tuning_signature.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <string>
#include <string_view>

#include "graph/family.hpp"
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
  const auto describe = [&](const StridedArray& x) {
    return join(x.dtype, " ", x.start_alignment(), stride_classes(program.parallel(x.strides)),
                stride_classes(program.reduced(x.strides)));
  };
  std::string text = extent_classes(program.parallel(program.shape)) +
                     extent_classes(program.reduced(program.shape));
  for (const StridedArray& input : program.inputs)
    text += (input.buffer == no_memory ? "#" : "<") + describe(input);
  for (const Output& output : program.outputs) text += ">" + describe(output.array);
  if (program.call) {
    for (const StridedArray& x : program.call->operands) {
      text += join("*", x.dtype, " ", x.start_alignment(), extent_classes(x.shape),
                   stride_classes(x.strides));
    }
    for (const std::int64_t attribute : program.call->attributes) text += join(",", attribute);
    text += "," + program.call->family->tuning_tag();
  }
  return checksum(text + functions_of(program));
}

}  // namespace tilery::detail
