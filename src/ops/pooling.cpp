// Pooling over the last one, two or three axes: a reduction over windows, whose gradient gathers.
#include <algorithm>
#include <array>

#include <tilery/core/arithmetic.hpp>

#include "families/scatter/scatter.hpp"
#include "gradient/backpropagate.hpp"
#include "graph/own_gradient.hpp"
#include "graph/promotion.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"
#include "ops/windows.hpp"

namespace tilery::detail::graph {
namespace {

Term whole(std::int64_t value) { return length(value, DType::int64); }

Dims pooled_extents(const Term& x, int rank) {
  if (x->shape.size() >= rank) {
    const Dims extents = std::span(x->shape.end() - rank, x->shape.end());
    if (element_count(extents) > 0) return extents;
  }
  throw_error(Error::Kind::value, "x must end with ", rank, " axes that are not empty, got ",
              x->shape);
}

/// From kernel_size, stride and padding, which are arguments 1 to 3.
WindowAxes windows_of(const OperatorCall& call, const Dims& dilation, bool rounds_up) {
  const int rank = dilation.size();
  const Dims extents = pooled_extents(call[0], rank);
  const Dims taps = call.sizes(1, rank, 1);
  const bool has_stride = call.has(2) && !std::get<const Dims*>(call.arguments[2])->empty();
  const Dims stride = has_stride ? call.sizes(2, rank, 1) : taps;
  const Dims padding = call.sizes(3, rank, 0);
  WindowAxes axes;
  for (int axis = 0; axis < rank; ++axis) {
    WindowAxis& own =
        axes.emplace_back(extents[axis], taps[axis], stride[axis], padding[axis], dilation[axis]);
    const std::int64_t room =
        own.extent + (2 * own.before) - own.reach() + (rounds_up ? own.stride - 1 : 0);
    if (2 * own.before > own.taps || room < 0) {
      throw_error(Error::Kind::value, "padding must be at most half of kernel_size, and a window ",
                  "must fit the padded ", extents, ", got ", padding, " and ", taps);
    }
    // No window starts in the padding at the end.
    own.count = std::min(room, own.extent + own.before - 1) / own.stride + 1;
    if (own.count == 1) own.stride = own.extent;
  }
  return axes;
}

/// Where each window starts along one of the axes, in a shape that broadcasts to the result's.
Term starts_along(const WindowAxes& axes, int axis, DType type = DType::int64) {
  const WindowAxis& own = axes[axis];
  const Dims shape = with_extent(Dims::filled(static_cast<int>(axes.size()), 1), axis, own.count);
  return convert(positions_along(shape, axis), type) * length(own.stride, type) -
         length(own.before, type);
}

/// With `count` axes of extent 1 after its own.
Term followed_by(const Term& x, int count) {
  Dims shape = x->shape;
  for (int added = 0; added < count; ++added) shape.push_back(1);
  return reshape(x, shape);
}

Dims taps_of(const WindowAxes& axes) {
  Dims taps;
  for (const WindowAxis& own : axes) taps.push_back(own.taps);
  return taps;
}

/// The int32 place of each window's maximum among its taps.
Term greatest_taps(const Term& windows, const WindowAxes& axes) {
  constexpr DType type = DType::int32;
  const int rank = static_cast<int>(axes.size());
  const DType narrow = element_count(taps_of(axes)) <= 256 ? DType::uint8 : type;
  const Term found = cast(over_taps(Reduction::argmax, windows, rank), narrow);
  if (std::ranges::all_of(axes, [](const WindowAxis& own) { return own.before == 0; }))
    return found;
  // The padding ties with a window of nothing but -inf, whose first real element must then win.
  Term first = constant(0, type);
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& own = axes[axis];
    Term skipped = maximum(-starts_along(axes, axis, type), 0);
    if (own.dilation > 1) skipped = -floor_divide(-skipped, length(own.dilation, type));
    first = first * length(own.taps, type) + skipped;
  }
  return maximum(found, cast(first, narrow));
}

/// The row-major position in x of the tap that has the given coordinate in each window.
Term positions_of_taps(const WindowAxes& axes, std::span<const Term> coordinate, int more_axes) {
  Term position;
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    const Term along = followed_by(starts_along(axes, axis), more_axes) +
                       coordinate[axis] * whole(axes[axis].dilation);
    position = position ? position * whole(axes[axis].extent) + along : along;
  }
  return position;
}

Term indices_of(Term taps, const WindowAxes& axes) {
  std::vector<Term> coordinate(axes.size());
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    // The count of taps is compiled in, which makes a product of the division.
    const auto count = static_cast<double>(axes[axis].taps);
    const Term rest = floor_divide(taps, count);
    coordinate[axis] = convert(taps - rest * count, DType::int64);
    taps = rest;
  }
  return positions_of_taps(axes, coordinate, 0);
}

/// The cotangent of each window's taps, given that of its maximum and that one's place.
Term shares_of(const Term& g, const Term& taps, const Dims& window) {
  const Term places = convert(reshape(positions(element_count(window)), window), DType::int32);
  return select(equal(followed_by(taps, window.size()), places), followed_by(g, window.size()), 0);
}

/// What a max pool gives besides its values.
enum class Also : std::uint8_t { nothing, indices, taps };

Also also_of(const OperatorCall& call, std::size_t index) {
  return flag(call, index) ? Also::indices : Also::nothing;
}

Term max_over(OperatorCall& call, const WindowAxes& axes, Also also) {
  const Term& x = call[0];
  const int rank = static_cast<int>(axes.size());
  const Scalar least = is_real(x->type) ? Scalar(-infinity) : finite_range(call.dtype).lowest;
  const Term fill = constant(least, x->type);
  const Term windows =
      all_windows(x, axes, size_of(call.dtype) == 2 ? cast(fill, call.dtype) : fill, call.dtype);
  const Term taps = greatest_taps(windows, axes);
  if (also == Also::indices) call.also(indices_of(taps, axes), DType::int64);
  if (also == Also::taps) call.also(taps, taps->storage);
  const auto rule = [taps, window = taps_of(axes)](const Term& g) {
    return std::vector{shares_of(g, taps, window)};
  };
  return with_gradient(over_taps(Reduction::max, windows, rank), {windows}, rule);
}

template <int Rank>
Term max_pool(OperatorCall& call) {
  return max_over(call, windows_of(call, call.sizes(4, Rank, 1), flag(call, 5)), also_of(call, 6));
}

Term max_pool_with_taps(OperatorCall& call) {
  const int rank = static_cast<int>(call.fixed(6).integer());
  return max_over(call, windows_of(call, call.sizes(4, rank, 1), flag(call, 5)), Also::taps);
}

/// A tap in the padding may have a real element's position, but its share is dropped.
Term max_pool_backward(OperatorCall& call) {
  const int rank = static_cast<int>(call.fixed(8).integer());
  const WindowAxes axes = windows_of(call, call.sizes(4, rank, 1), flag(call, 5));
  std::vector<Term> coordinate;
  for (int axis = 0; axis < rank; ++axis)
    coordinate.push_back(positions_along(taps_of(axes), axis));
  const Term shares =
      call.dtype_of(7) == DType::uint8
          ? shares_of(call[6], call[7], taps_of(axes))
          : select(equal(followed_by(call[7], rank), positions_of_taps(axes, coordinate, rank)),
                   followed_by(call[6], rank), 0);
  const Term x = detached(call[0]);
  return Backpropagation({all_windows(x, axes, constant(0, x->type), call.dtype)}, {x})
      .gradients({&shares, 1})
      .front();
}

/// How many taps of each window count towards its mean.
Term counted_taps(const WindowAxes& axes, bool with_padding) {
  Term count = whole(1);
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    const WindowAxis& own = axes[axis];
    const std::int64_t margin = with_padding ? own.before : 0;
    const Term start = starts_along(axes, axis);
    count = count * (own.before == margin && own.after() <= margin
                         ? whole(own.taps)
                         : minimum(start + whole(own.taps), whole(own.extent + margin)) -
                               maximum(start, whole(-margin)));
  }
  return count;
}

Term mean_over(const OperatorCall& call, const WindowAxes& axes, const Term& count) {
  const DType type = call[0]->type;
  const Term windows = all_windows(call[0], axes, constant(0, type), call.dtype);
  const Term sums = over_taps(Reduction::sum, windows, static_cast<int>(axes.size()));
  const auto rule = [shape = windows->shape](const Term& g) {
    return std::vector{broadcast(followed_by(g, shape.size() - g->shape.size()), shape)};
  };
  return with_gradient(sums, {windows}, rule) * (1 / convert(count, type));
}

template <int Rank>
Term avg_pool(OperatorCall& call) {
  const WindowAxes axes = windows_of(call, Dims::filled(Rank, 1), flag(call, 4));
  if (!call.has(6)) return mean_over(call, axes, counted_taps(axes, flag(call, 5)));
  if (call.fixed(6).integer() == 0)
    throw_error(Error::Kind::value, "divisor_override must not be 0");
  return mean_over(call, axes, whole(call.fixed(6).integer()));
}

/// Adaptive windows are plain ones where their count divides the extent. Otherwise there are none.
WindowAxes even_windows(const Dims& extents, const Dims& counts) {
  WindowAxes axes;
  for (int axis = 0; axis < extents.size(); ++axis) {
    if (counts[axis] == 0 || extents[axis] % counts[axis] != 0) return {};
    const std::int64_t taps = extents[axis] / counts[axis];
    axes.push_back({.extent = extents[axis], .taps = taps, .stride = taps, .count = counts[axis]});
  }
  return axes;
}

/// Windows of unequal lengths along one axis, as (count, taps). A short one repeats its last tap.
struct UnevenWindows {
  UnevenWindows(std::int64_t extent, std::int64_t count) {
    const Term window = reshape(positions(count), {count, 1});
    const Term divisor = whole(std::max<std::int64_t>(count, 1));
    const Term start = floor_divide(window * whole(extent), divisor);
    const Term tap =
        positions(std::min(divide_up(extent, std::max<std::int64_t>(count, 1)) + 1, extent));
    lengths = -floor_divide((window + 1) * whole(-extent), divisor) - start;
    is_own = less(tap, lengths);
    indices = start + minimum(tap, lengths - 1);
  }

  Term lengths;
  Term is_own;
  Term indices;
};

template <int Rank>
Term adaptive_avg_pool(OperatorCall& call) {
  Term x = call[0];
  const Dims extents = pooled_extents(x, Rank);
  const Dims counts = call.sizes(1, Rank, 0);
  if (element_count(counts) == 1) {
    return reduce(Reduction::sum, x, last_of(x->shape.size(), Rank)) /
           length(element_count(extents), x->type);
  }
  if (const WindowAxes axes = even_windows(extents, counts); !axes.empty())
    return mean_over(call, axes, counted_taps(axes, true));
  for (int own = 0; own < Rank; ++own) {
    const int axis = x->shape.size() - Rank + own;
    const int later = Rank - 1 - own;
    const UnevenWindows along(extents[own], counts[own]);
    const Term terms = select(followed_by(along.is_own, later), lookup(x, along.indices, axis), 0);
    const Term sums = reduce(Reduction::sum, terms, {axis + 1});
    x = reshape(sums / convert(followed_by(along.lengths, later), x->type),
                with_extent(x->shape, axis, counts[own]));
  }
  return x;
}

template <int Rank>
Term adaptive_max_pool(OperatorCall& call) {
  const Term& x = call[0];
  const Dims extents = pooled_extents(x, Rank);
  const Dims counts = call.sizes(1, Rank, 0);
  if (const WindowAxes axes = even_windows(extents, counts); !axes.empty())
    return max_over(call, axes, also_of(call, 2));
  // This is (counts..., taps...), and says where each tap lies among the pooled elements.
  Term places = constant(0, DType::int64);
  for (int axis = 0; axis < Rank; ++axis) {
    const Term along = UnevenWindows(extents[axis], counts[axis]).indices;
    const Dims shape = with_extent(Dims::filled(2 * Rank, 1), axis, counts[axis]);
    places = places * whole(extents[axis]) +
             reshape(along, with_extent(shape, Rank + axis, along->shape[1]));
  }
  const int first = x->shape.size() - Rank;
  const Dims taps = std::span(places->shape.end() - Rank, places->shape.end());
  const Dims flat =
      with_extent(std::span(x->shape.begin(), first + 1), first, element_count(extents));
  const Term rows = reshape(x, flat);
  places = reshape(places, {element_count(counts), element_count(taps)});
  const Term windows = lookup(rows, places, first);
  const Term found = reduce(Reduction::argmax, windows, {first + 1});
  const Term indices = reshape(gather(broadcast(places, windows->shape), found, first + 1),
                               with_extent(flat, first, element_count(counts)));
  Dims shape = x->shape;
  std::ranges::copy(counts, shape.begin() + first);
  if (flag(call, 2)) call.also(reshape(indices, shape), DType::int64);
  return reshape(gather(rows, indices, first), shape);
}

constexpr Parameter sizes(std::string_view name, std::string_view fallback = {}) {
  return {.name = name, .role = Role::pair, .fallback = fallback, .positional = true};
}

const Parameter ceil_mode{"ceil_mode", Role::flag, "False"};
const Parameter return_indices{"return_indices", Role::flag, "False"};

std::vector<Parameter> window_parameters(std::initializer_list<Parameter> others) {
  std::vector<Parameter> all = {
      {"x"}, sizes("kernel_size"), sizes("stride", "None"), sizes("padding", "0")};
  all.insert(all.end(), others);
  return all;
}

/// `names` are those in torch, each of which ends with the operator's own.
template <int Rank>
void add_rows(Rows& rows, const std::array<std::string_view, 4>& names) {
  const auto own = [&](int index) {
    return names.at(index).substr(names.at(index).rfind('.') + 1);
  };
  rows.push_back(with_results(
      0, {own(0), window_parameters({sizes("dilation", "1"), ceil_mode, return_indices}),
          typing::numeric, names[0], 1,
          "The greatest element of each window, and with return_indices its row-major position.",
          max_pool<Rank>}));
  rows.push_back({own(1),
                  window_parameters({ceil_mode,
                                     {"count_include_pad", Role::flag, "True"},
                                     {"divisor_override", Role::axis, "None"}}),
                  typing::floats, names[1], 1, "The mean of each window.", avg_pool<Rank>});
  rows.push_back(
      with_results(0, {own(2),
                       {{"x"}, sizes("output_size"), return_indices},
                       typing::numeric,
                       names[2],
                       1,
                       "The greatest element of each of output_size windows that cover x.",
                       adaptive_max_pool<Rank>}));
  rows.push_back({own(3),
                  {{"x"}, sizes("output_size")},
                  typing::floats,
                  names[3],
                  1,
                  "The mean of each of output_size windows that cover x.",
                  adaptive_avg_pool<Rank>});
}

}  // namespace

Rows pooling_rows() {
  Rows rows;
#define TILERY_POOLS(rank)                                                                      \
  add_rows<rank>(rows, {"nn.functional.max_pool" #rank "d", "nn.functional.avg_pool" #rank "d", \
                        "nn.functional.adaptive_max_pool" #rank "d",                            \
                        "nn.functional.adaptive_avg_pool" #rank "d"})
  TILERY_POOLS(1);
  TILERY_POOLS(2);
  TILERY_POOLS(3);
#undef TILERY_POOLS
  rows.push_back(with_results(
      2, {"_max_pool_with_taps",
          window_parameters({sizes("dilation"), ceil_mode, {"rank", Role::axis}}), typing::floats,
          "", 1, "With the place of each maximum in its window.", max_pool_with_taps}));
  rows.push_back({"_max_pool_backward",
                  window_parameters({sizes("dilation"),
                                     ceil_mode,
                                     {"gradient", Role::follower},
                                     {"places", Role::own},
                                     {"rank", Role::axis}}),
                  typing::floats, "", 1,
                  "The gradient of x, given the int64 indices or the uint8 taps of its maxima.",
                  max_pool_backward});
  return rows;
}

}  // namespace tilery::detail::graph
