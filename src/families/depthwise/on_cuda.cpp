// Instantiates kernels/depthwise.hpp.
#include <cstdlib>

#include <tilery/core/arithmetic.hpp>

#include "cuda/gpu_code.hpp"
#include "cuda/plain_view.hpp"
#include "families/depthwise/depthwise.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr int threads = 128;

std::string planes_of(const std::string& name, const StridedArray& array, Parameters& parameters) {
  std::string text =
      "{" + parameters.pointer(name, std::string(type_name(array.dtype)), array) + ", {";
  for (int axis = 0; axis < 4; ++axis) {
    text += array.strides[axis] == 1
                ? "1"
                : parameters.integer(join(name, "_stride", axis), array.strides[axis]);
    text += axis < 3 ? ", " : "}";
  }
  for (const int axis : {2, 3})
    text += ", " + parameters.integer(join(name, "_extent", axis), array.shape[axis]);
  return text + "}";
}

Launch launch_for(const Program& program, int resident, const std::string& configuration) {
  const Call& call = program.call.value();
  const StridedArray& image = call.operands[0];
  const DepthwiseShape work(call.attributes, image.shape);
  const bool is_gradient = call.family == &depthwise_gradient_family();
  const int64 count = is_gradient ? work.parts() : work.patches();
  const bool channels_last =
      image.shape[3] == 1 || std::abs(image.strides[1]) < std::abs(image.strides[3]);

  GpuCode code;
  code.threads = threads;
  code.grids = {{static_cast<uint32>(divide_up<int64>(work.channels * count, threads)), 1, 1}};
  Parameters& parameters = code.parameters;
  // Braces fix the order in which the parameters are declared.
  const std::vector<std::string> patches = {planes_of("image", image, parameters),
                                            parameters.divisor("multiplier", work.multiplier),
                                            parameters.divisor("across", work.patches_along[1]),
                                            parameters.divisor("down", work.patches_along[0]),
                                            parameters.integer("above", work.padding[0]),
                                            parameters.integer("before", work.padding[1])};
  const std::vector<std::string> dealer = {
      parameters.divisor("fastest", channels_last ? work.channels : count),
      parameters.integer("channels", work.channels), parameters.integer("count", count)};
  const std::vector<std::string> members = {
      "{" + comma_separated(patches) + "}", "{" + comma_separated(dealer) + "}",
      planes_of(is_gradient ? "cotangent" : "filters", call.operands[1], parameters),
      is_gradient                ? parameters.integer("patches", work.patches())
      : call.operands.size() > 2 ? planes_of("biases", call.operands[2], parameters)
                                 : "{}"};
  const std::string result = plain_view("result", program.outputs[0].array, parameters);
  const auto patch = [&](int side) {
    return join("tilery::kernels::Patch<", work.taps[side], ", ", work.stride[side], ", ",
                work.dilation[side], ", ", work.patch[side], ">, ");
  };
  code.define(is_gradient ? "tilery_depthwise_gradient" : "tilery_depthwise",
              "#include <tilery/kernels/depthwise.hpp>\n",
              join("  tilery::kernels::", is_gradient ? "DepthwiseFilterGradient<" : "Depthwise<",
                   threads, ", ", type_name(image.dtype),
                   size_of(image.dtype) == 8 ? ", double, " : ", float, ", patch(0), patch(1),
                   channels_last ? "true" : "false", ">{\n      ", comma_separated(members),
                   "}(start<GpuContext<GpuThreadGroup<", threads, ", 1, 1>>>(), ", result, ");\n"),
              resident);
  return launch_of(std::move(code), program, call.family->name(), configuration);
}

}  // namespace

std::vector<Candidate> depthwise_candidates(const Program& program) {
  // Left alone, the compiler starts all of a patch's loads at once, and few threads then fit.
  const bool is_wide = size_of(program.call->operands[0].dtype) == 8;
  std::vector<Candidate> candidates;
  for (const int resident : {is_wide ? 2 : 4, 3}) {
    const std::string configuration = join(resident, " blocks a multiprocessor");
    candidates.push_back({program.call->family->name(), configuration, [=] {
                            return std::vector{launch_for(program, resident, configuration)};
                          }});
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
