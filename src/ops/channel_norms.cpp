// Batch, group and instance norm, of (images, channels, ...). Every pass over the array reduces one
// channel at a time, so it reads along memory whichever axis is fastest. The channels of a group
// meet afterwards, as a few numbers.
#include <algorithm>

#include <tilery/core/arithmetic.hpp>

#include "graph/own_gradient.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"
#include "ops/statistics.hpp"
#include "ops/windows.hpp"

namespace tilery::detail::graph {
namespace {

/// Beyond both of these, a second pass over the array takes a GPU longer than a pass over a sample.
constexpr std::int64_t longest_short_channel = 1 << 10;
constexpr std::int64_t largest_small_array = 1 << 22;
/// The mean of 1 / n of the elements lies within sqrt(n) deviations of the whole mean. So taking it
/// off leaves a sum of squares that is at most n times the one that is wanted.
constexpr std::int64_t sampled_share = 32;
/// The elements of a 16-bit array have 13 bits fewer, so far more of the sum's may be lost.
constexpr std::int64_t narrow_sampled_share = 1024;

struct Moments {
  Term mean;
  Term variance;
};

Moments moments_over(const Term& x, const Dims& axes) {
  if (row_length(x->shape, axes) <= longest_short_channel ||
      element_count(x->shape) <= largest_small_array) {
    return {mean(x, axes), squared_deviations(x, axes) / length_of(x, axes)};
  }
  Term sample = x;
  std::int64_t share = size_of(x->storage) <= 2 ? narrow_sampled_share : sampled_share;
  for (const std::int64_t each : axes) {
    const int axis = static_cast<int>(each);
    const std::int64_t kept = divide_up(x->shape[axis], share);
    share /= x->shape[axis] / kept;
    sample = slice(sample, axis, 0, kept, 1);
  }
  const Term guess = mean(sample, axes);
  const Term deviation = x - guess;
  const Term error = mean(deviation, axes);
  return {guess + error, clamp_min(mean(deviation * deviation, axes) - error * error, 0)};
}

/// The elements that share their statistics: `axes`, and runs of `channels` channels.
struct Groups {
  Dims axes;
  std::int64_t channels = 1;

  /// Gives each channel the mean of its group's values.
  [[nodiscard]] Term shared(const Term& x) const {
    if (channels == 1) return x;
    const Term apart = reshape(x, {x->shape[0], x->shape[1] / channels, channels});
    return reshape(broadcast(mean(apart, {2}), apart->shape), x->shape);
  }
};

Dims spatial_axes(const Term& x) {
  if (x->shape.size() < 2)
    throw_error(Error::Kind::value, "x must be (images, channels, ...), got ", x->shape);
  return last_of(x->shape.size(), x->shape.size() - 2);
}

/// An argument with one element for each channel, in a shape that broadcasts to x's.
Term per_channel(const OperatorCall& call, std::size_t index) {
  if (!call[index]) return {};
  const Dims& whole = call[0]->shape;
  require(call[index]->shape == Dims{whole[1]}, call, 0, index,
          join(call.parameters[index].name, " must have one element for each channel"));
  return reshape(call[index], with_extent(Dims::filled(whole.size(), 1), 1, whole[1]));
}

struct Affine {
  Term weight;
  Term bias;

  [[nodiscard]] Term weighted(const Term& x) const { return weight ? x * weight : x; }
  [[nodiscard]] Term applied(const Term& centred, const Term& inverse_deviation) const {
    const Term scaled = centred * weighted(inverse_deviation);
    return bias ? scaled + bias : scaled;
  }
};

/// The backward pass takes one pass for two sums, and one that writes.
std::pair<Term, Moments> normalized(const Term& x, const Groups& groups, const Affine& affine,
                                    const Term& eps) {
  Moments found = moments_over(x, groups.axes);
  if (groups.channels > 1) {
    const Term centre = groups.shared(found.mean);
    found = {centre, groups.shared(found.variance + (found.mean - centre) * (found.mean - centre))};
  }
  const Term centred = x - found.mean;
  const Term inverse = rsqrt(found.variance + eps);
  const auto rule = [=](const Term& g) {
    const Term total = reduce(Reduction::sum, g, groups.axes);
    const Term along = reduce(Reduction::sum, g * centred, groups.axes) * inverse;
    const Term each = inverse / length_of(x, groups.axes);
    const Term shift = groups.shared(affine.weighted(total)) * each;
    const Term slope = groups.shared(affine.weighted(along)) * each * inverse;
    std::vector<Term> cotangents = {g * affine.weighted(inverse) - (centred * slope + shift)};
    if (affine.weight) cotangents.push_back(reduce(Reduction::sum, along, {0}));
    if (affine.bias) cotangents.push_back(reduce(Reduction::sum, total, {0}));
    return cotangents;
  };
  std::vector<Term> inputs = {x, affine.weight, affine.bias};
  std::erase_if(inputs, [](const Term& input) { return !input; });
  return {with_gradient(affine.applied(centred, inverse), std::move(inputs), rule),
          {detached(found.mean), detached(found.variance)}};
}

/// With `Statistics`, it also gives each group's mean and the inverse of its standard deviation.
template <bool Statistics>
Term batch_norm(OperatorCall& call) {
  const Term& x = call[0];
  const Groups groups{with_extent(with_new_axis(spatial_axes(x), 0), 0, 0)};
  const Moments running{per_channel(call, 1), per_channel(call, 2)};
  const Affine affine{per_channel(call, 3), per_channel(call, 4)};
  const bool trains = flag(call, 5);
  if (!running.mean != !running.variance || (!trains && !running.mean)) {
    throw_error(Error::Kind::value,
                "running_mean and running_var come together, and only training can do without");
  }
  if (!Statistics && trains && row_length(x->shape, groups.axes) == 1)
    throw_error(Error::Kind::value, "training needs more than one value for each channel, got ",
                x->shape);
  const auto give = [&](const Term& value, DType dtype) {
    call.also(reshape(detached(value), {x->shape[1]}), dtype);
  };
  if (!trains) return affine.applied(x - running.mean, rsqrt(running.variance + call[7]));
  const auto [result, found] = normalized(x, groups, affine, call[7]);
  if (running.mean) {
    const Term count = length_of(x, groups.axes);
    const Term& momentum = call[6];
    const bool is_empty = row_length(x->shape, groups.axes) == 0;
    const auto update = [&](std::size_t index, const Term& old, const Term& fresh) {
      give(is_empty ? old : old * (1 - momentum) + fresh * momentum, call.dtype_of(index));
    };
    update(1, running.mean, found.mean);
    update(2, running.variance, found.variance * (count / (count - 1)));
  }
  if (Statistics) {
    give(found.mean, x->type);
    give(rsqrt(found.variance + call[7]), x->type);
  }
  return result;
}

template <bool Statistics>
Term group_norm(OperatorCall& call) {
  const Term& x = call[0];
  const Dims axes = spatial_axes(x);
  const std::int64_t count = call.fixed(1).integer();
  if (count < 1 || x->shape[1] % count != 0) {
    throw_error(Error::Kind::value, "num_groups must divide the channels of ", x->shape, ", got ",
                count);
  }
  const Groups groups{axes, std::max<std::int64_t>(x->shape[1] / count, 1)};
  const auto [result, found] =
      normalized(x, groups, {per_channel(call, 2), per_channel(call, 3)}, call[4]);
  if (!Statistics) return result;
  for (const Term& value : {found.mean, rsqrt(found.variance + call[4])}) {
    const Term each = reshape(value, {x->shape[0], x->shape[1]});
    call.also(slice(each, 1, 0, x->shape[1], groups.channels), x->type);
  }
  return result;
}

Term instance_norm(OperatorCall& call) {
  const Groups groups{spatial_axes(call[0])};
  return normalized(call[0], groups, {per_channel(call, 1), per_channel(call, 2)}, call[3]).first;
}

}  // namespace

Rows channel_norm_rows() {
  const Parameter x{"x"};
  const Parameter weight{"weight", Role::follower, "None"};
  const Parameter bias{"bias", Role::follower, "None"};
  const Parameter eps{"eps", Role::number, "1e-5"};
  const std::vector<Parameter> of_batches = {x,
                                             {"running_mean", Role::follower, "None"},
                                             {"running_var", Role::follower, "None"},
                                             weight,
                                             bias,
                                             {"training", Role::flag, "False"},
                                             {"momentum", Role::number, "0.1"},
                                             eps};
  const std::vector<Parameter> of_groups = {x, {"num_groups", Role::axis}, weight, bias, eps};
  return {
      with_results(0,
                   {"batch_norm", of_batches, typing::floats, "nn.functional.batch_norm", 7,
                    "Normalises each channel, by the running statistics or in training by its "
                    "own. It then also gives the new running_mean and running_var, if it has any.",
                    batch_norm<false>}),
      {"group_norm", of_groups, typing::floats, "nn.functional.group_norm", 7,
       "Normalises each group of an image's channels.", group_norm<false>},
      {"instance_norm",
       {x, weight, bias, eps},
       typing::floats,
       "nn.functional.instance_norm",
       7,
       "Normalises each channel of each image.",
       instance_norm},
      with_results(0, {"_batch_norm", of_batches, typing::floats, "", 7, "With its statistics.",
                       batch_norm<true>}),
      with_results(3, {"_group_norm", of_groups, typing::floats, "", 7, "With its statistics.",
                       group_norm<true>}),
  };
}

}  // namespace tilery::detail::graph
