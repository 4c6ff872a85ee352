// Instantiates kernels/depthwise.hpp.
#include <algorithm>
#include <cstdlib>

#include <tilery/core/arithmetic.hpp>

#include "cuda/arithmetic.hpp"
#include "cuda/gpu_code.hpp"
#include "families/depthwise/depthwise.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr int threads = 128;

class DepthwiseWriter {
 public:
  explicit DepthwiseWriter(const Program& program)
      : program_(program),
        call_(program.call.value()),
        work_(call_.attributes, call_.operands[0].shape),
        is_gradient_(call_.family == &depthwise_gradient_family()) {}

  Launch write(int resident, const std::string& configuration) && {
    const std::vector<StridedArray>& operands = call_.operands;
    const StridedArray& result = program_.outputs[0].array;
    const char* entry = is_gradient_ ? "depthwise_gradient" : "depthwise";
    // Braces fix the order in which the parameters are declared.
    const std::vector<std::string> arguments = {
        patches(), dealer(), planes(is_gradient_ ? "cotangent" : "filters", operands[1]),
        is_gradient_          ? code_.parameters.integer("patches", work_.patches())
        : operands.size() > 2 ? planes("biases", operands[2])
                              : type_of(operands[0]) + "{}",
        planes("result", is_gradient_ ? result.permuted({0, 3, 1, 2}) : result)};
    code_.threads = threads;
    code_.define(join("tilery_", entry), "#include <tilery/kernels/depthwise.hpp>\n",
                 join("  namespace lib = tilery::kernels;\n  lib::", entry,
                      "(start<GpuContext<GpuThreadGroup<", threads, ", 1, 1>>>(),\n      ",
                      comma_separated(arguments), ");\n"),
                 resident);
    return launch_of(std::move(code_), program_, call_.family->name(), configuration);
  }

 private:
  std::string narrow(const std::string& name, int64 value, const char* type = "uint32") {
    return join("static_cast<", type, ">(", code_.parameters.integer(name, value), ")");
  }

  [[nodiscard]] const char* step_type() const {
    const auto fits = [](const StridedArray& x) {
      return std::max(std::abs(x.strides[2]), std::abs(x.strides[3])) < int64{1} << 27;
    };
    return std::ranges::all_of(call_.operands, fits) && fits(program_.outputs[0].array) ? "int"
                                                                                        : "int64";
  }

  [[nodiscard]] std::string type_of(const StridedArray& array) const {
    return join("lib::Planes<", type_name(array.dtype), ", ", step_type(), ">");
  }

  std::string planes(const std::string& name, const StridedArray& array) {
    std::vector<std::string> members = {
        code_.parameters.pointer(name, std::string(type_name(array.dtype)), array)};
    for (int axis = 0; axis < 4; ++axis) {
      const int64 bytes = array.strides[axis] * size_of(array.dtype);
      members.push_back(array.strides[axis] == 1 ? std::to_string(bytes)
                                                 : narrow(join(name, "_stride", axis), bytes,
                                                          axis == 3 ? step_type() : "int64"));
    }
    for (const int axis : {2, 3})
      members.push_back(narrow(join(name, "_extent", axis), array.shape[axis]));
    return join(type_of(array), "{", comma_separated(members), "}");
  }

  std::string patches() {
    const StridedArray& image = call_.operands[0];
    const auto patch = [&](int side) {
      return join("lib::Patch<", work_.taps[side], ", ", work_.stride[side], ", ",
                  work_.dilation[side], ", ", work_.patch[side], ">");
    };
    const std::vector<std::string> members = {
        planes("image", image),
        code_.parameters.divisor("multiplier", work_.multiplier),
        code_.parameters.divisor("across", work_.patches_along[1]),
        code_.parameters.divisor("down", work_.patches_along[0]),
        narrow("above", work_.padding[0], "int"),
        narrow("before", work_.padding[1], "int"),
        work_.fan == 1 ? "1" : narrow("fan", work_.fan)};
    return join("lib::DepthwisePatches<", type_of(image),
                size_of(image.dtype) == 8 ? ", double, " : ", float, ", patch(0), ", ", patch(1),
                ">{", comma_separated(members), "}");
  }

  std::string dealer() {
    const StridedArray& image = call_.operands[0];
    const bool channels_last =
        image.shape[3] == 1 || std::abs(image.strides[1]) < std::abs(image.strides[3]);
    const int64 channels = is_gradient_ ? work_.planes() : work_.channels;
    const int64 count = is_gradient_ ? work_.parts() : work_.patches();
    code_.grids = {{static_cast<uint32>(divide_up<int64>(channels * count, threads)), 1, 1}};
    const std::vector<std::string> members = {
        code_.parameters.divisor("fastest", channels_last ? channels : count),
        code_.parameters.integer("channels", channels), code_.parameters.integer("count", count)};
    return join("lib::Dealer<", threads, channels_last ? ", true>{" : ", false>{",
                comma_separated(members), "}");
  }

  const Program& program_;
  const Call& call_;
  DepthwiseShape work_;
  bool is_gradient_;
  GpuCode code_;
};

}  // namespace

std::vector<Candidate> depthwise_candidates(const Program& program) {
  // Left alone, the compiler starts all of a patch's loads at once, and few threads then fit.
  const bool is_wide = size_of(program.call->operands[0].dtype) == 8;
  std::vector<Candidate> candidates;
  for (const int resident : {is_wide ? 2 : 4, 3}) {
    const std::string configuration = join(resident, " blocks a multiprocessor");
    candidates.push_back(
        {program.call->family->name(), configuration,
         [=] { return std::vector{DepthwiseWriter(program).write(resident, configuration)}; }});
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
