// Nearest and linear resampling, one axis at a time.
#include "families/scatter/scatter.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"

namespace tilery::detail::graph {
namespace {

enum class Mode : std::uint8_t { nearest, nearest_exact, linear };

struct Resampling {
  Mode mode = Mode::nearest;
  bool aligns_corners = false;
  double scale = 0;  ///< The result's elements for each of the array's, or 0 to go by the extents.
};

/// From the mode and align_corners, which are arguments 2 and 3.
Resampling resampling_of(const OperatorCall& call) {
  const int choice =
      call.choice(2, {"nearest", "nearest-exact", "linear", "bilinear", "trilinear"});
  const Resampling how{static_cast<Mode>(std::min(choice, 2)), flag(call, 3)};
  if (how.mode == Mode::linear && !is_real(call.dtype))
    throw_error(Error::Kind::type, "a linear mode needs a float, got ", call.dtype);
  if (how.mode != Mode::linear && how.aligns_corners)
    throw_error(Error::Kind::value, "align_corners needs a linear mode");
  return how;
}

/// A view, whose gradient is a plain sum.
Term repeated(const Term& x, int axis, std::int64_t times) {
  const Dims apart = with_new_axis(x->shape, axis + 1);
  return reshape(broadcast(reshape(x, apart), with_extent(apart, axis + 1, times)),
                 with_extent(x->shape, axis, x->shape[axis] * times));
}

/// The positions are worked out in PyTorch's precision, so that both round them the same way.
Term resampled(const Term& x, int axis, std::int64_t size, const Resampling& how) {
  const std::int64_t extent = x->shape[axis];
  if (extent == 0) throw_error(Error::Kind::value, "a resampled axis is empty in ", x->shape);
  const bool is_linear = how.mode == Mode::linear;
  const double ratio = static_cast<double>(size) / static_cast<double>(extent);
  if (size == extent && (is_linear || how.scale == 0)) return x;
  if (!is_linear && size % extent == 0 && (how.scale == 0 || how.scale == ratio))
    return repeated(x, axis, size / extent);

  const DType type = is_linear ? x->type : DType::float32;
  const int ends = how.aligns_corners ? 1 : 0;
  const Term step =
      how.scale > 0 && !how.aligns_corners
          ? convert(literal(1 / how.scale), type)
          : length(extent - ends, type) / length(std::max<std::int64_t>(size - ends, 1), type);
  const Term place = convert(positions(size), type);
  const auto index_at = [&](const Term& source) {
    return minimum(cast(source, DType::int64), length(extent - 1, DType::int64));
  };
  if (!is_linear)
    return lookup(x, index_at((how.mode == Mode::nearest ? place : place + 0.5) * step), axis);
  const Term source = how.aligns_corners ? place * step : maximum((place + 0.5) * step - 0.5, 0);
  const Term low = index_at(source);
  const Term share = reshape(minimum(source - convert(low, type), 1),
                             with_extent(Dims::filled(x->shape.size(), 1), axis, size));
  return lookup(x, low, axis) * (1 - share) + lookup(x, index_at(low + 1), axis) * share;
}

Term interpolate(OperatorCall& call) {
  Term x = call[0];
  const int rank = x->shape.size() - 2;
  if (rank < 1)
    throw_error(Error::Kind::value, "x must be (images, channels, ...), got ", x->shape);
  const Dims sizes = call.sizes(1, rank, 1);
  const Resampling how = resampling_of(call);
  for (int axis = rank - 1; axis >= 0; --axis) x = resampled(x, axis + 2, sizes[axis], how);
  return x;
}

Term resample_axis(OperatorCall& call) {
  Resampling how = resampling_of(call);
  how.scale = call.has(5) ? call.fixed(5).real() : 0;
  return resampled(call[0], call.axis(4), call.fixed(1).integer(), how);
}

}  // namespace

Rows resampling_rows() {
  const Parameter mode{"mode", Role::choice, "\"nearest\""};
  const Parameter align_corners{"align_corners", Role::flag, "False"};
  return {
      {"interpolate",
       {{"x"}, {.name = "size", .role = Role::pair, .positional = true}, mode, align_corners},
       typing::general,
       "nn.functional.interpolate",
       3,
       "x with that size along the axes after its second. The mode is \"nearest\", "
       "\"nearest-exact\" or \"linear\".",
       interpolate},
      {"_resample",
       {{"x"},
        {"size", Role::axis},
        mode,
        align_corners,
        {"axis", Role::axis},
        {"scale", Role::order, "None"}},
       typing::general,
       "",
       3,
       "As interpolate, along one axis, which may have a scale of its own.",
       resample_axis},
  };
}

}  // namespace tilery::detail::graph
