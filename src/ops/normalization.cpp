// Softmax, the norms and cross entropy. Whatever can be is worked out once a row: each element is
// multiplied by a reciprocal, never divided.
#include <algorithm>

#include "families/linear_cross_entropy/linear_cross_entropy.hpp"
#include "graph/views.hpp"
#include "ops/operator.hpp"
#include "ops/statistics.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

Dims last_axes(const Term& x, int count) {
  const int rank = x->shape.size();
  if (rank == 0) throw_error(Error::Kind::value, "the rank must be 1 or more, got 0");
  Dims axes;
  for (int axis = std::max(rank - count, 0); axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Exponentials exponentials(const OperatorCall& call) {
  const int axis = call.axis(1);
  return {call[0], call[0]->shape.empty() ? Dims() : Dims{axis}};
}

Term softmax(OperatorCall& call) {
  const Exponentials row = exponentials(call);
  return row.each * (1 / row.total);
}

Term log_softmax(OperatorCall& call) {
  const Exponentials row = exponentials(call);
  return row.shifted - log(row.total);
}

/// The last axis, or as many as the weight and the bias have. Those lie between x and eps.
Dims normalized_axes(const OperatorCall& call) {
  std::optional<Dims> axes;
  for (std::size_t index = 1; index + 1 < call.terms.size(); ++index) {
    if (!call[index]) continue;
    if (!axes) axes = last_axes(call[0], std::max(call[index]->shape.size(), 1));
    const Dims& whole = call[0]->shape;
    const Dims expected = std::span(whole.end() - axes->size(), whole.end());
    if (call[index]->shape == expected) continue;
    throw_error(Error::Kind::value, call.parameters[index].name, " must have the shape ", expected,
                " that x ", whole, " ends with, got ", call[index]->shape);
  }
  return axes ? *axes : last_axes(call[0], 1);
}

Term scaled_to_unit_rms(const OperatorCall& call, const Term& x, const Term& mean_square) {
  const Term result = x * rsqrt(mean_square + call.terms.back());
  return call[1] ? result * call[1] : result;
}

Term layer_norm(OperatorCall& call) {
  const Dims axes = normalized_axes(call);
  const Term& x = call[0];
  const Term variance = squared_deviations(x, axes) / length_of(x, axes);
  const Term result = scaled_to_unit_rms(call, x - mean(x, axes), variance);
  return call[2] ? result + call[2] : result;
}

Term rms_norm(OperatorCall& call) {
  return scaled_to_unit_rms(call, call[0], mean(call[0] * call[0], normalized_axes(call)));
}

Term cross_entropy(OperatorCall& call) {
  enum class Over : std::uint8_t { mean, sum, none };
  const auto over = static_cast<Over>(call.choice(3, {"mean", "sum", "none"}));
  const Term& logits = call[0];
  const Dims axes = last_axes(logits, 1);
  const std::int64_t classes = logits->shape.back();
  const Dims batch = std::span(logits->shape.begin(), logits->shape.end() - 1);
  if (call[1]->shape != batch) {
    throw_error(Error::Kind::value, "target must have the shape ", batch, " that logits ",
                logits->shape, " has before its classes, got ", call[1]->shape);
  }
  const Exponentials row(logits, axes);
  const Term target = reshape(call[1], row.total->shape);
  const Term counted = not_equal(target, call[2]);
  const Term used = select(counted, target, 0);
  const Term label = checked(used, call.require_within(used, "target", classes));

  // The target is picked out as the row goes by, so no value of it can cause a stray read.
  const Term picked =
      reduce(Reduction::sum, select(equal(positions(classes), target), logits, 0), axes);
  const Term known = bit_and(less_equal(0, label), less(label, length(classes, DType::int64)));
  const Term loss = select(known, log(row.total) - (picked - row.maximum), nan);
  const Term losses = select(counted, loss, 0);
  if (over == Over::none) return reshape(losses, batch);

  if (const auto found = classifier_behind(logits))
    call.shortcut = {found->first.total(label, counted, {}, over == Over::mean), found->second};
  const Dims all = last_axes(losses, max_rank);
  const Term total = reduce(Reduction::sum, losses, all);
  if (over == Over::sum) return reshape(total, {});
  return reshape(
      total / convert(reduce(Reduction::sum, cast(counted, DType::int64), all), total->type), {});
}

}  // namespace

Rows normalization_rows() {
  const Parameter x{"x"};
  const Parameter axis{"axis", Role::axis, "-1"};
  const Parameter weight{"weight", Role::follower, "None"};
  return {
      {"softmax",
       {x, axis},
       typing::floats,
       "softmax",
       5,
       "exp(x) over its sum along the axis.",
       softmax},
      {"log_softmax",
       {x, axis},
       typing::floats,
       "log_softmax",
       5,
       "x less its logsumexp along the axis.",
       log_softmax},
      {"layer_norm",
       {x, weight, {"bias", Role::follower, "None"}, {"eps", Role::number, "1e-5"}},
       typing::floats,
       "nn.functional.layer_norm",
       7,
       "(x - mean) / sqrt(var + eps) * weight + bias, over the last axis or all of the weight's.",
       layer_norm},
      {"rms_norm",
       {x, weight, {"eps", Role::number, "1e-6"}},
       typing::floats,
       "nn.functional.rms_norm",
       4,
       "x / sqrt(mean(x * x) + eps) * weight, over the last axis or all of the weight's.",
       rms_norm},
      {"cross_entropy",
       {{"logits"},
        {"target", Role::indices},
        {"ignore_index", Role::index, "-100"},
        {"reduction", Role::choice, "\"mean\""}},
       typing::floats,
       "nn.functional.cross_entropy",
       5,
       "-log_softmax(logits) at each target, with the classes on the last axis.",
       cross_entropy},
  };
}

}  // namespace tilery::detail::graph
