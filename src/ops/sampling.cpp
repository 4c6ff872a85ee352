// Drawing positions along the last axis, by their weights. If each weight is divided by an
// exponential random number, the greatest quotient is such a draw, and the next greatest are the
// draws that would follow it without replacement.
#include <bit>
#include <cmath>

#include "families/sort/sort.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"
#include "ops/search.hpp"

namespace tilery::detail::graph {
namespace {

int last_axis(const Term& x) {
  if (!x->shape.empty() && x->shape.back() > 0) return x->shape.size() - 1;
  throw_error(Error::Kind::value, "the last axis must have elements, got shape ", x->shape);
}

/// The winner has a small exponential, so it is those that log1p keeps precise.
Term scores_of(const Term& weights, const RandomStream& stream) {
  const Term fraction =
      (convert(random_bits(stream, weights->shape), DType::float32) + 0.5) * 0x1p-32;
  return select(less(0, weights), weights / -log1p(-fraction), -1);
}

/// `drawn` as it is. A row that is not `good` is reported as a bad index is.
Term reported(OperatorCall& call, const Term& drawn, const Term& good, std::string_view what) {
  const Term count = reshape(
      reduce(Reduction::sum, cast(equal(good, 0), DType::int64), every_axis(good->shape.size())),
      {});
  return drawn + minimum(checked(count, call.require_within(count, what, 1)), 0);
}

/// Whole numbers make a running sum that is exact, so that a weight of 0 is never drawn.
Term with_replacement(const Term& shares, std::int64_t count, const RandomStream& stream) {
  const int last = shares->shape.size() - 1;
  const int bits =
      62 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(shares->shape[last])));
  const Term scale = convert(literal(std::ldexp(1.0, bits)), shares->type);
  const Term ends = scan(Reduction::sum, cast(shares * scale, DType::int64), last);
  const Term total = slice(ends, last, -1, ends->shape[last], 1);
  const Term drawn = random_below(stream, with_extent(ends->shape, last, count), total);
  return minimum(count_before(ends, drawn, true), length(ends->shape[last] - 1, DType::int64));
}

Term multinomial(OperatorCall& call) {
  const Term x = detached(call[0]);
  const int last = last_axis(x);
  const std::int64_t count = call.fixed(1).integer();
  const bool replaces = flag(call, 2);
  if (count < 1 || (!replaces && count > x->shape[last])) {
    throw_error(Error::Kind::value,
                "num_samples must be 1 or more, and without replacement at most ", x->shape[last],
                ", got ", count);
  }
  const RandomStream stream = call.random_stream(3);
  const Term greatest = reduce(Reduction::max, select(less(x, 0), nan, x), {last});
  const Term shares = convert(x / greatest, DType::float32);
  Term drawn;
  if (count == 1) {
    drawn = reduce(Reduction::argmax, scores_of(shares, stream), {last});
  } else {
    drawn = replaces ? with_replacement(shares, count, stream)
                     : sorted(scores_of(shares, stream), last, count, true)[1];
  }
  return reported(call, drawn, bit_and(less(0, greatest), less(greatest, infinity)),
                  "the number of rows with a negative, infinite or NaN weight, or only zeros,");
}

/// A number, or an array with one for each row.
Term option_for_rows(OperatorCall& call, std::size_t index, double least, double most) {
  if (const Term number = call.number(index)) {
    call.require(number, [=, name = call.parameters[index].name](Scalar value) {
      if (value.real() >= least && value.real() <= most) return;
      throw_error(Error::Kind::value, "sample: ", name, " must lie in [", to_string(least), ", ",
                  to_string(most), "], got ", to_string(value));
    });
  }
  const Dims rows = std::span(call[0]->shape.begin(), call[0]->shape.end() - 1);
  return reshape(broadcast(convert(detached(call[index]), DType::float32), rows),
                 with_new_axis(rows, rows.size()));
}

Term sample(OperatorCall& call) {
  Term logits = detached(operand(call, 0));
  const int last = last_axis(logits);
  const Dims rows = std::span(logits->shape.begin(), last);
  const Term temperature = option_for_rows(call, 1, 0, infinity);
  const Term share = call.has(3) ? option_for_rows(call, 3, 0, 1) : Term();
  const RandomStream stream = call.random_stream(4);
  const std::int64_t kept = call.has(2) ? call.fixed(2).integer() : logits->shape[last];
  if (kept < 1) throw_error(Error::Kind::value, "top_k must be 1 or more, got ", kept);
  if (element_count(rows) == 0) return zeros(rows, DType::int64);
  Term places;
  if (kept < logits->shape[last])
    std::tie(logits, places) = std::tuple_cat(sorted(logits, last, kept, true));

  const Term greatest = reduce(Reduction::max, logits, {last});
  const Term below = convert(logits - greatest, DType::float32);
  // The choices keep 0 / 0 and inf / inf out of the ends of the temperature's range.
  const Term weights = select(equal(below, 0), 1,
                              select(equal(below, -infinity), 0, exp(below * (1 / temperature))));
  const Term scores = scores_of(weights, stream);
  Term drawn = reduce(Reduction::argmax, scores, {last});
  if (share) {
    const Dims matrix = {element_count(rows), weights->shape[last]};
    const Term limits = reduce(Reduction::sum, weights, {last}) * share;
    drawn =
        reshape(nucleus(reshape(weights, matrix), reshape(scores, matrix), reshape(limits, {-1})),
                drawn->shape);
  }
  if (places) drawn = gather(places, drawn, last);
  return reported(call, reshape(drawn, rows), less(abs(greatest), infinity),
                  "the number of rows with a NaN or inf, or only -inf,");
}

}  // namespace

Rows sampling_rows() {
  constexpr Typing drawing{.takes = Typing::Takes::floats, .result = DType::int64};
  return {
      {"multinomial",
       {{"x"},
        {"num_samples", Role::axis},
        {"replacement", Role::flag, "False"},
        seed_parameter,
        offset_parameter},
       drawing,
       "multinomial",
       30,
       "Positions along the last axis, each drawn by its weight in x.",
       multinomial},
      {"sample",
       {{"logits"},
        {"temperature", Role::filler, "1.0"},
        {"top_k", Role::axis, "None"},
        {"top_p", Role::filler, "None"},
        seed_parameter,
        offset_parameter},
       drawing,
       "",
       35,
       "One position for each row, by softmax(logits / temperature), among the top_k greatest, and "
       "of those the fewest that have the chance top_p.",
       sample},
  };
}

}  // namespace tilery::detail::graph
