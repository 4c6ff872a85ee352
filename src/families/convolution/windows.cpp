#include "families/convolution/windows.hpp"

#include <tilery/fusion/window_view.hpp>

#include "families/convolution/convolution.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

using tilery::kernels::Slide;

Slide slide_of(const Convolution& convolution, int way) {
  return {convolution.image.shape[2 + way], convolution.image.strides[2 + way],
          convolution.windows(way),         convolution.filters.shape[2 + way],
          convolution.stride[way],          convolution.padding[way],
          convolution.dilation[way],        convolution.surplus[way]};
}

/// How far before the last pixel the last corner of a window may lie, negated.
int64 last_corner(const Slide& s) { return s.padding + s.surplus - (s.taps - 1) * s.dilation; }

/// A descriptor has 8 bits for each corner, and an instruction 8 for each tap's offset.
bool suits_im2col(const Slide& s) {
  return s.stride <= 8 && s.padding <= 127 && last_corner(s) >= -128 && last_corner(s) <= 127 &&
         (s.taps - 1) * s.dilation <= 255;
}

MapRecipe recipe_for(const StridedArray& image, const Slide& y, const Slide& x, int rows, int depth,
                     bool as_tf32) {
  const auto describe = [=](const Encoders& encode, const void* data) {
    const int size = size_of(image.dtype);
    uint64 extents[4];
    uint64 pitches[4];
    for (int d = 0; d < 4; ++d) {
      extents[d] = image.shape[3 - d];
      pitches[d] = extents[d] == 1 ? 16 : image.strides[3 - d] * size;
    }
    const int first[] = {static_cast<int>(-x.padding), static_cast<int>(-y.padding)};
    const int last[] = {static_cast<int>(last_corner(x)), static_cast<int>(last_corner(y))};
    const uint32 steps[] = {1, static_cast<uint32>(x.stride), static_cast<uint32>(y.stride), 1};
    TensorMap map{};
    map.usable = encode.windows(map.opaque, as_tf32 ? tf32_type : unsigned_type(size), 4, data,
                                extents, pitches + 1, first, last, depth, rows, steps, 0,
                                swizzle_of({rows, depth * size}), l2_promotion(128), 0) == 0;
    return map;
  };
  return {image, describe};
}

/// As (images, height, width, channels).
StridedArray image_of(const Convolution& convolution, int planes) {
  StridedArray image = convolution.image.permuted({0, 2, 3, 1});
  image.shape[0] *= planes;
  return image;
}

/// For panels of `depth` channels.
bool suits_im2col(const Convolution& convolution, const Machine& machine, int planes, int depth) {
  const Slide y = slide_of(convolution, 0);
  const Slide x = slide_of(convolution, 1);
  const StridedArray image = image_of(convolution, planes);
  const int64 channels = convolution.filters.shape[1];
  const bool large = element_count(image.shape) * size_of(image.dtype) >= least_safe_span;
  const bool countable = convolution.groups * image.shape[0] * y.windows * x.windows < 1 << 30 &&
                         y.taps * x.taps * channels < 1 << 30;
  return machine.has_tma() && large && countable && channels % depth == 0 && suits_tma(image) &&
         suits_im2col(y) && suits_im2col(x);
}

std::string view_of(PipelineWriter& writer, const Convolution& convolution, const std::string& name,
                    const std::string& data, int planes) {
  // Groups, like planes, count as more images. Only TMA reads those, and it needs just the extents.
  StridedArray image = image_of(convolution, planes);
  image.shape[0] *= convolution.groups;
  image.shape[3] /= convolution.groups;
  const kernels::WindowMap map{
      tilery::kernels::windows_of(image.shape[0], image.strides[0], slide_of(convolution, 0),
                                  slide_of(convolution, 1), image.shape[3], image.strides[3])};
  writer.include("fusion/window_view");
  return join("view_windows(", data, ", ",
              writer.parameters().object("WindowMap", name + "_map", map), ")");
}

std::string copier_of(PipelineWriter& writer, const Convolution& convolution,
                      const Machine& machine, int planes, int rows, int columns, bool as_tf32) {
  // One request fills one panel of a tile.
  const int depth = std::min(columns, 128 / size_of(convolution.image.dtype));
  const Slide y = slide_of(convolution, 0);
  const Slide x = slide_of(convolution, 1);
  const StridedArray image = image_of(convolution, planes);
  const int64 channels = convolution.filters.shape[1];
  Parameters& parameters = writer.parameters();
  if (!suits_im2col(convolution, machine, planes, depth)) return "ByThreads{}";
  const auto way = [&](const std::string& name, const Slide& s) {
    const std::string count = parameters.divisor(name + "_windows", s.windows);
    const std::string stride = parameters.integer(name + "_stride", s.stride);
    const std::string padding = parameters.integer(name + "_padding", s.padding);
    const std::string dilation = parameters.integer(name + "_dilation", s.dilation);
    return join(", {", count, ", ", stride, ", ", padding, ", ", dilation, "}");
  };
  std::string copier = "ByWindows{" + writer.add_map(recipe_for(image, y, x, rows, depth, as_tf32));
  copier += way("y", y);
  copier += way("x", x);
  copier += ", " + parameters.divisor("x_taps", x.taps);
  copier += ", " + parameters.divisor("channels", channels);
  if (convolution.groups > 1) copier += ", &" + parameters.divisor("images", image.shape[0]);
  writer.include("fusion/window_copier");
  return copier + "}";
}

}  // namespace

Windows windows_of(const Convolution& convolution, const Machine& machine) {
  return {convolution.image.shape[0] * convolution.windows(0) * convolution.windows(1),
          [=](PipelineWriter& writer, const std::string& name, const std::string& data,
              int planes) { return view_of(writer, convolution, name, data, planes); },
          [=](PipelineWriter& writer, int planes, int rows, int columns, bool as_tf32) {
            return copier_of(writer, convolution, machine, planes, rows, columns, as_tf32);
          },
          suits_im2col(convolution, machine, 1, 32 / size_of(convolution.image.dtype))};
}

}  // namespace tilery::detail::emitter
