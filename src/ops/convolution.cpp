// Convolution in one, two and three dimensions, and its transpose. Each comes down to a planar one.
#include <algorithm>

#include "gradient/backpropagate.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"
#include "ops/planar_convolution.hpp"

namespace tilery::detail::graph {
namespace {

/// The arguments of a transposed convolution are those of any other, and then output_padding.
enum Place : std::uint8_t {
  image,
  weight,
  bias,
  stride,
  padding,
  dilation,
  tf32,
  groups,
  output_padding
};

/// With an axis of images, and a shape that fits the weight's.
Term checked_image(const OperatorCall& call, int rank, bool is_transposed) {
  require_one_dtype(call, 3);
  const Dims& x = call[image]->shape;
  const Dims& filters = call[weight]->shape;
  const std::int64_t count = call.fixed(groups).integer();
  if (count < 1) throw_error(Error::Kind::value, "groups must be 1 or more, got ", count);
  const bool has_ranks =
      (x.size() == rank + 1 || x.size() == rank + 2) && filters.size() == rank + 2;
  const std::int64_t channels = has_ranks ? x.end()[-rank - 1] : 0;
  require(has_ranks && filters[0] % count == 0 && channels % count == 0 &&
              filters[is_transposed ? 0 : 1] == (is_transposed ? channels : channels / count),
          call, image, weight,
          join("x must be ([images,] channels, ", rank, " more axes), and weight (",
               is_transposed ? "channels, filters / groups" : "filters, channels / groups", ", ",
               rank, " more axes), where groups is ", count));
  require(!call[bias] || call[bias]->shape == Dims{is_transposed ? filters[1] * count : filters[0]},
          call, weight, bias, "bias must have one element for each filter");
  return x.size() == rank + 2 ? call[image] : reshape(call[image], with_new_axis(x, 0));
}

/// For a transposed convolution, `x` has the windows' counts and not the extents.
WindowAxes axes_of(const OperatorCall& call, const Term& x, bool is_transposed) {
  const int rank = x->shape.size() - 2;
  const Dims strides = call.sizes(stride, rank, 1);
  const Dims margins = call.sizes(padding, rank, 0);
  const Dims dilations = call.sizes(dilation, rank, 1);
  WindowAxes axes;
  for (int axis = 0; axis < rank; ++axis) {
    WindowAxis& own = axes.emplace_back(x->shape[axis + 2], call[weight]->shape[axis + 2],
                                        strides[axis], margins[axis], dilations[axis]);
    if (is_transposed) {
      const std::int64_t more = call.sizes(output_padding, rank, 0)[axis];
      if (more >= std::max(own.stride, own.dilation))
        throw_error(Error::Kind::value, "output_padding must be less than stride or dilation, got ",
                    more);
      own.count = own.extent;
      own.extent = ((own.count - 1) * own.stride) + own.reach() - (2 * own.before) + more;
    } else {
      const std::int64_t room = own.extent + (2 * own.before) - own.reach();
      own.count = room < 0 ? 0 : (room / own.stride) + 1;
    }
    require(own.taps > 0 && own.count > 0 && own.extent >= (is_transposed ? 1 : 0), call, image,
            weight,
            join("a filter must have pixels, and with dilation ", dilations,
                 " fit in the image with padding ", margins));
  }
  return axes;
}

/// A line is an image of one row. In a volume, the slices under a filter become more channels.
Term convolved(PlanarConvolution how, const Term& x, const Term& filters, const Term& biases) {
  if (how.axes.size() == 2) return how(x, filters, biases);
  const std::int64_t images = x->shape[0];
  if (how.axes.size() == 1) {
    how.axes.insert(how.axes.begin(), WindowAxis{});
    const auto as_row = [](const Term& each) {
      return reshape(each, with_new_axis(each->shape, 2));
    };
    return reshape(how(as_row(x), as_row(filters), biases),
                   {images, filters->shape[0], how.axes[1].count});
  }
  const WindowAxis depth = how.axes.front();
  how.axes.erase(how.axes.begin());
  const Term slices =
      all_windows(permute(x, {0, 1, 3, 4, 2}), {depth}, constant(0, x->type), how.rounded);
  const Term planes =
      reshape(permute(slices, {0, 4, 2, 3, 1, 5}),
              {images * depth.count, x->shape[3], x->shape[4], x->shape[1] * depth.taps});
  const Dims& own = filters->shape;
  const Term y = how(permute(planes, {0, 3, 1, 2}),
                     reshape(filters, {own[0], own[1] * own[2], own[3], own[4]}), biases);
  return permute(reshape(y, {images, depth.count, own[0], y->shape[2], y->shape[3]}),
                 {0, 2, 1, 3, 4});
}

template <int Rank, bool IsTransposed>
Term convolve(OperatorCall& call) {
  const Term x = checked_image(call, Rank, IsTransposed);
  PlanarConvolution how{axes_of(call, x, IsTransposed), call.fixed(groups).integer(),
                        flag(call, tf32) && call.dtype == DType::float32, call.dtype, call.dtype};
  Term y;
  if (IsTransposed) {
    // It is the gradient of a convolution's image. What is still to be added to is not rounded yet.
    if (call[bias] || Rank == 3) how.rounded = x->type;
    Dims shape = {x->shape[0], call[weight]->shape[1] * how.groups};
    for (const WindowAxis& own : how.axes) shape.push_back(own.extent);
    const Term source = detached(zeros(shape, x->type));
    y = Backpropagation({convolved(how, source, call[weight], {})}, {source})
            .gradients({&x, 1})
            .front();
    if (!y) y = source;
    if (call[bias])
      y = y + reshape(call[bias], with_extent(Dims::filled(Rank + 1, 1), 0, shape[1]));
  } else {
    y = convolved(how, x, call[weight], call[bias]);
  }
  return reshape(y, std::span(y->shape.end() - call[image]->shape.size(), y->shape.end()));
}

/// `name` is that in torch, which ends with the operator's own.
template <int Rank, bool IsTransposed>
OperatorRow row_of(std::string_view name) {
  std::vector<Parameter> parameters = {{"x"},
                                       {"weight", Role::follower},
                                       {"bias", Role::follower, "None"},
                                       {"stride", Role::pair, "1"},
                                       {"padding", Role::pair, "0"},
                                       {"dilation", Role::pair, "1"},
                                       {"tf32", Role::flag, "False"},
                                       {"groups", Role::axis, "1"}};
  if (IsTransposed) parameters.push_back({"output_padding", Role::pair, "0"});
  return {name.substr(name.rfind('.') + 1),
          std::move(parameters),
          typing::wide_floats,
          name,
          2,
          IsTransposed
              ? "Adds each element of x, times its channel's filters, to a window of the result."
              : "Each filter's sum over each window of the zero-padded image, plus bias. Keeps x's "
                "layout.",
          convolve<Rank, IsTransposed>};
}

}  // namespace

Rows convolution_rows() {
  return {row_of<1, false>("nn.functional.conv1d"),
          row_of<2, false>("nn.functional.conv2d"),
          row_of<3, false>("nn.functional.conv3d"),
          row_of<1, true>("nn.functional.conv_transpose1d"),
          row_of<2, true>("nn.functional.conv_transpose2d"),
          row_of<3, true>("nn.functional.conv_transpose3d")};
}

}  // namespace tilery::detail::graph
