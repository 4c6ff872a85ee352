#include "families/attention/written_out.hpp"

#include "families/attention/masks.hpp"
#include "families/matmul/matmul.hpp"
#include "families/scatter/scatter.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

Term number(std::int64_t value) { return length(value, DType::int64); }
Term column_of(const Term& x) { return reshape(x, with_new_axis(x->shape, x->shape.size())); }

/// How many keys count, as (batch, 1, 1, 1) or a number.
Term key_count(const AttentionTerms& call) {
  const Term capacity = number(call.scores_shape()[3]);
  if (!call.key_lengths) return capacity;
  const Term lengths = clamp_min(clamp_max(convert(call.key_lengths, DType::int64), capacity), 0);
  return reshape(lengths, {lengths->shape[0], 1, 1, 1});
}

/// One side of (rows, 2) intervals.
Term side_of(const Term& intervals, int side) {
  return convert(slice(intervals, 1, side, side + 1, 1), DType::int64);
}

AttentionTerms with_pages_gathered(AttentionTerms call) {
  if (!call.page_table) return call;
  const Dims shape = call.scores_shape();
  for (Term* x : {&call.keys, &call.values}) {
    const Term pages = lookup(*x, convert(call.page_table, DType::int64), 0);
    *x = as_operand(reshape(permute(pages, {0, 2, 1, 3, 4}),
                            {shape[0], (*x)->shape[1], shape[3], (*x)->shape[3]}),
                    (*x)->storage);
  }
  call.page_table = {};
  return call;
}

/// `left` has the heads of the queries, and `right` those of the keys.
Term grouped_product(const Term& left, const Term& right) {
  const Dims& shape = left->shape;
  const std::int64_t heads = right->shape[1];
  const Term product =
      matmul(reshape(left, {shape[0], heads, shape[1] / heads, shape[2], shape[3]}),
             reshape(right, with_new_axis(right->shape, 2)), false);
  return reshape(product, with_extent(shape, 3, right->shape[3]));
}

Term visibility(const AttentionTerms& call) {
  const Dims shape = call.scores_shape();
  const Term key = positions(shape[3]);
  const Term count = key_count(call);
  const Term place = positions_along(shape, 2) + count - number(shape[2]);
  Term visible = less(key, count);
  const auto also = [&](const Term& truth) { visible = bit_and(visible, truth); };
  if (call.before()) also(less_equal(place - number(*call.before()), key));
  if (call.after()) also(less_equal(key, place + number(*call.after())));
  if (call.bits) also(unpacked_bits(call.bits, shape[3]));
  if (call.query_intervals) {
    also(less_equal(side_of(call.query_intervals, 0), key));
    also(less(key, side_of(call.query_intervals, 1)));
  }
  return visible;
}

Term scores_of(const AttentionTerms& call) {
  return grouped_product(call.queries, transposed(call.keys)) * call.scale;
}

Term logits_of(const AttentionTerms& call) {
  Term logits = scores_of(call);
  if (call.function) logits = call.function.logits(logits, call.captures);
  if (call.softcap) logits = tanh(logits / call.softcap) * call.softcap;
  if (call.bias) logits = logits + convert(call.bias, logits->type);
  return select(visibility(call), logits, -infinity);
}

/// Draws as Dropout in kernels/attention_scores.hpp does.
Term after_dropout(const AttentionTerms& call, const Term& x) {
  if (!call.dropout) return x;
  const Dims shape = call.scores_shape();
  const Term head = reshape(positions(shape[0] * shape[1]), {shape[0], shape[1], 1, 1});
  const Term query = positions_along(shape, 2);
  const Term key = positions(shape[3]);
  const Term counter = call.offset +
                       (head * number(shape[2]) + bit_and(query, ~8)) * number(shape[3]) +
                       bit_and(key, ~9);
  const Term word = shift_right(bit_and(query, 8), 2) + shift_right(bit_and(key, 8), 3);
  const Term bits = philox(call.seed ? call.seed : call.seed_number, shift_left(counter, 2) + word);
  const Term drawn = bit_and(shift_right(bits, bit_and(key, 1) * 16), 0xffff);
  const Term kept = less_equal(floor(call.dropout * 65536), convert(drawn, x->type));
  return select(kept, x * (1 / (1 - call.dropout)), 0);
}

}  // namespace

AttentionTerms with_padding_zeroed(AttentionTerms call) {
  const auto keep = [](Term& x, const Term& counts) {
    x = as_operand(select(counts, x, 0), x->storage);
  };
  const auto in_use = [](const Term& rows) { return less(side_of(rows, 0), side_of(rows, 1)); };
  if (call.query_intervals) keep(call.queries, in_use(call.query_intervals));
  for (Term* x : {&call.keys, &call.values}) {
    if (call.key_lengths) keep(*x, less(positions_along((*x)->shape, 2), key_count(call)));
    if (call.key_intervals) keep(*x, in_use(call.key_intervals));
  }
  return call;
}

Term written_out_scores(const AttentionTerms& call) {
  return scores_of(with_padding_zeroed(with_pages_gathered(call)));
}

std::vector<Term> written_out_attention(const AttentionTerms& given) {
  const AttentionTerms call = with_padding_zeroed(with_pages_gathered(given));
  const Term logits = logits_of(call);
  const Term sinks = call.sinks ? column_of(column_of(call.sinks)) : Term();
  Term greatest = reduce(Reduction::max, logits, {3});
  if (sinks) greatest = maximum(greatest, sinks);
  greatest = detached(select(equal(greatest, -infinity), 0, greatest));
  const Term weights = exp(logits - greatest);
  Term total = reduce(Reduction::sum, weights, {3});
  if (sinks) total = total + exp(sinks - greatest);
  const Term none = equal(total, 0);
  const Term divisor = select(none, 1, total);
  const Term probabilities = after_dropout(call, weights * (1 / divisor));

  const Term lse = greatest + log(divisor);
  const Dims rows = std::span(lse->shape.begin(), 3);
  std::vector<Term> results = {
      grouped_product(as_operand(probabilities, call.values->storage), call.values),
      reshape(select(none, -infinity, lse), rows)};
  if (call.is_natural()) results.push_back(detached(reshape(greatest - lse + log(divisor), rows)));
  return results;
}

Term written_out_logits_gradient(const AttentionTerms& given) {
  const AttentionTerms call = with_padding_zeroed(given);
  const Term probabilities = exp(logits_of(call) - column_of(call.lse) - column_of(call.residual));
  const Term pulls = after_dropout(call, grouped_product(call.cotangent, transposed(call.values)));
  return probabilities * (pulls - column_of(call.delta));
}

}  // namespace tilery::detail::graph
