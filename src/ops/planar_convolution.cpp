// The three products of a convolution are closed under differentiation: the image's gradient is a
// convolution for each phase of the stride, and the filters' has families of its own.
#include "ops/planar_convolution.hpp"

#include <algorithm>

#include <tilery/core/arithmetic.hpp>

#include "families/convolution/convolution.hpp"
#include "families/depthwise/depthwise.hpp"
#include "families/matmul/matmul.hpp"
#include "graph/own_gradient.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

/// Each group and each phase may be a launch. Beyond these, one product of stored windows is
/// quicker.
constexpr std::int64_t most_groups = 32;
constexpr std::int64_t most_phases = 16;

Term part_of(const Term& x, int axis, std::int64_t index, std::int64_t count) {
  const std::int64_t each = x->shape[axis] / count;
  return slice(x, axis, index * each, (index + 1) * each, 1);
}

/// An image without what negative padding cuts off, and the families' options for what is left.
struct Trimmed {
  Trimmed(Term x, const PlanarConvolution& how) : image(std::move(x)), options{.tf32 = how.tf32} {
    for (const int side : {0, 1}) {
      const WindowAxis& own = how.axes[side];
      const std::int64_t front = std::max<std::int64_t>(-own.before, 0);
      const bool is_even =
          own.before >= 0 && own.after() <= own.before && own.after() > own.before - own.stride;
      const std::int64_t after = is_even ? own.before : own.after();
      image = slice(image, 2 + side, front,
                    std::max(own.extent + std::min<std::int64_t>(after, 0), front), 1);
      options.stride[side] = own.stride;
      options.dilation[side] = own.dilation;
      options.padding[side] = own.before + front;
      options.surplus[side] = std::max<std::int64_t>(after, 0) - options.padding[side];
    }
  }

  Term image;
  ConvolutionOptions options;
};

enum class Way : std::uint8_t { by_groups, depthwise, stored_windows };

/// The tensor cores' tiles have at least 64 filters, and each group is a launch. With these few
/// products for each tap, plain FMAs are quicker.
bool has_narrow_groups(const PlanarConvolution& how, const Dims& filters) {
  constexpr std::int64_t widest = 32;
  const std::int64_t products = filters[0] / how.groups * filters[1];
  return how.groups > 1 &&
         (filters[1] == 1 || (filters[1] <= widest && products <= (how.groups >= 16 ? 1024 : 256)));
}

/// Whether an H100 runs all the groups as the batch of one GEMM: see families/convolution/cuda.cpp.
bool groups_are_batch(const PlanarConvolution& how, const Term& x, const Dims& filters) {
  constexpr std::int64_t least_bytes = 128 * 1024;
  return filters[1] % 16 == 0 && (size_of(how.dtype) == 2 || how.tf32) &&
         element_count(x->shape) * size_of(how.dtype) >= least_bytes;
}

Way way_of(const PlanarConvolution& how, const Term& x, const Dims& filters) {
  const Trimmed trimmed(x, how);
  if (element_count(trimmed.image->shape) == 0 || element_count(filters) == 0)
    return Way::stored_windows;
  const bool has_many_phases = how.axes[0].stride * how.axes[1].stride > most_phases;
  if (!has_many_phases && groups_are_batch(how, x, filters)) return Way::by_groups;
  if (has_narrow_groups(how, filters) && !has_many_phases &&
      DepthwiseShape(trimmed.options, trimmed.image->shape, filters).has_kernel()) {
    return Way::depthwise;
  }
  // Windows that do not overlap take no more memory than the image does.
  const bool are_patches =
      filters[2] * filters[3] > 1 && filters[1] * size_of(how.dtype) % 16 != 0 &&
      std::ranges::all_of(how.axes,
                          [](const WindowAxis& own) { return own.stride >= own.reach(); });
  return how.groups > most_groups || has_many_phases || are_patches ? Way::stored_windows
                                                                    : Way::by_groups;
}

Term finished(const PlanarConvolution& how, const Term& sums, const Term& bias) {
  return as_operand(bias ? sums + reshape(bias, {bias->shape[0], 1, 1}) : sums, how.rounded);
}

Term by_stored_windows(const PlanarConvolution& how, const Term& x, const Term& weight) {
  const Dims& filters = weight->shape;
  const std::int64_t images = x->shape[0];
  const std::int64_t depth = filters[1] * filters[2] * filters[3];
  const auto [down, across] = std::pair(how.axes[0].count, how.axes[1].count);
  const Term apart = reshape(x, {images, how.groups, filters[1], x->shape[2], x->shape[3]});
  const Term windows = permute(all_windows(apart, how.axes, constant(0, x->type), how.rounded),
                               {1, 0, 3, 4, 2, 5, 6});
  const Term rows =
      reshape(as_operand(windows, how.dtype), {how.groups, images * down * across, depth});
  const Term columns = transposed(reshape(weight, {how.groups, filters[0] / how.groups, depth}));
  const Term sums = permute(matmul(rows, columns, how.tf32), {1, 0, 2});
  return permute(reshape(sums, {images, down, across, filters[0]}), {0, 3, 1, 2});
}

/// A GPU copies the windows of a 16-bit image with an odd few channels one element at a time. With
/// channels of zeros added, it moves whole pixels.
Term with_whole_pixels(const Term& x, std::int64_t groups = 1) {
  const std::int64_t own = x->shape[1] / groups;
  const std::int64_t whole = round_up<std::int64_t>(own, own <= 4 ? 4 : 8);
  if (size_of(x->storage) != 2 || own == whole || own == 1) return x;
  const Term apart =
      groups == 1 ? x : reshape(x, {x->shape[0], groups, own, x->shape[2], x->shape[3]});
  const Term padded = pad(apart, apart->shape.size() - 3, 0, whole - own, constant(0, x->type));
  // One kernel then writes all of it, where each part of a concatenation would have its own.
  return reshape(maximum(padded, padded), with_extent(x->shape, 1, groups * whole));
}

Term forward(const PlanarConvolution& how, const Term& x, const Term& weight, const Term& bias) {
  auto [image, options] = Trimmed(x, how);
  if (way_of(how, x, weight->shape) == Way::depthwise)
    return depthwise(image, weight, bias, options, how.rounded);
  options.groups = how.groups;
  return finished(
      how, convolution(with_whole_pixels(image, how.groups), with_whole_pixels(weight), options),
      bias);
}

/// How many neighbouring groups count as one in the filters' gradient. Tensor cores do the wasted
/// products for nothing up to a tile's width, and beyond it while a launch would be short.
std::int64_t merged_groups(const PlanarConvolution& how, const Dims& filters, const Dims& result) {
  constexpr std::int64_t tile_width = 64;
  constexpr std::int64_t widest = 256;
  constexpr double short_launch_fmas = 4e9;
  const bool is_narrow_type = size_of(how.dtype) == 2;
  if (filters[1] < (is_narrow_type ? 4 : 8) || !(is_narrow_type || how.tf32)) return 1;
  const std::int64_t width = std::max(filters[1], filters[0] / how.groups);
  const auto terms =
      static_cast<double>(result[0] * result[2] * result[3] * filters[2] * filters[3]);
  for (std::int64_t count = std::min(how.groups, widest / width); count > 1; --count) {
    const auto merged = static_cast<double>(count * width);
    const bool is_short = is_narrow_type && terms * merged * merged <= short_launch_fmas;
    if (how.groups % count == 0 && (count * width <= tile_width || is_short)) return count;
  }
  return 1;
}

/// From the gradient of filters that span `count` groups, each filter's own group.
Term own_groups(const Term& sums, const Dims& filters, std::int64_t groups, std::int64_t count) {
  const Dims apart = {groups / count, count,      filters[0] / groups, count,
                      filters[1],     filters[2], filters[3]};
  const Term is_own = equal(positions_along(apart, 1), positions_along(apart, 3));
  return reshape(reduce(Reduction::sum, select(is_own, reshape(sums, apart), 0), {3}), filters);
}

Term filter_gradient(const PlanarConvolution& how, const Term& x, const Dims& filters,
                     const Term& g) {
  const auto [image, options] = Trimmed(x, how);
  const std::int64_t merged = merged_groups(how, filters, g->shape);
  if (merged == 1 && way_of(how, x, filters) == Way::depthwise)
    return depthwise_filter_gradient(image, g, filters, options);
  const std::int64_t groups = how.groups / merged;
  const std::int64_t channels = filters[1] * merged;
  const auto by_pixels = [](const Term& y) {
    return reshape(permute(y, {0, 2, 3, 1}), {-1, y->shape[1]});
  };
  const bool is_matmul = std::ranges::all_of(how.axes, [](const WindowAxis& own) {
    return own.taps == 1 && own.before == 0 && own.count == own.extent && own.after() == 0;
  });
  const Term cotangents = by_pixels(g);
  std::vector<Term> parts;
  for (std::int64_t group = 0; group < groups; ++group) {
    const Term own = part_of(image, 1, group, groups);
    const Term each = part_of(cotangents, 1, group, groups);
    const Term sums = is_matmul ? reshape(matmul(transposed(each), by_pixels(own), how.tf32),
                                          {-1, channels, 1, 1})
                                : convolution_filter_gradient(with_whole_pixels(own), each,
                                                              {filters[2], filters[3]}, options);
    parts.push_back(slice(sums, 1, 0, channels, 1));
  }
  const Term all = concat(parts, 0);
  return merged == 1 ? all : own_groups(all, filters, how.groups, merged);
}

// NOLINTNEXTLINE(misc-no-recursion): only a gradient of the gradient comes back here.
Term image_gradient(const PlanarConvolution& how, const Term& weight, const Term& g) {
  const Dims& filters = weight->shape;
  const std::int64_t channels = how.groups * filters[1];
  const Term apart =
      reshape(weight, {how.groups, filters[0] / how.groups, filters[1], filters[2], filters[3]});
  const Term swapped =
      reshape(permute(apart, {0, 2, 1, 3, 4}), {channels, -1, filters[2], filters[3]});
  // NOLINTNEXTLINE(misc-no-recursion)
  return from_phases(how.axes, [&](const std::vector<Phase>& phases) {
    PlanarConvolution own = how;
    own.axes = {phases[0].axis, phases[1].axis};
    const auto is_reached = [](const WindowAxis& axis) {
      return axis.taps > 0 && std::min(axis.before, axis.after()) > -axis.extent;
    };
    if (!std::ranges::all_of(own.axes, is_reached)) {
      const Dims shape = {g->shape[0], channels, own.axes[0].count, own.axes[1].count};
      return as_operand(zeros(shape, g->type), how.rounded);
    }
    Term taps = swapped;
    for (int axis = 2; const Phase& phase : phases) {
      taps = slice(taps, axis, phase.last, -filters[axis] - 1, -phase.step);
      ++axis;
    }
    return own(g, taps);
  });
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): see image_gradient.
Term PlanarConvolution::operator()(const Term& x, const Term& weight, const Term& bias) const {
  const Term image = as_operand(x, dtype);
  const Term filters = as_operand(weight, dtype);
  if (way_of(*this, image, filters->shape) == Way::stored_windows)
    return finished(*this, by_stored_windows(*this, image, filters), bias);
  const auto rule = [how = *this, image, filters,
                     has_bias = static_cast<bool>(bias)](const Term& exact) {
    const Term g = as_operand(exact, how.dtype);
    std::vector<Term> cotangents = {image_gradient(how, filters, g),
                                    filter_gradient(how, image, filters->shape, g)};
    if (has_bias) cotangents.push_back(reshape(reduce(Reduction::sum, g, {0, 2, 3}), {-1}));
    return cotangents;
  };
  std::vector<Term> inputs = {image, filters};
  if (bias) inputs.push_back(bias);
  return with_gradient(forward(*this, image, filters, bias ? as_operand(bias, dtype) : bias),
                       std::move(inputs), rule);
}

}  // namespace tilery::detail::graph
