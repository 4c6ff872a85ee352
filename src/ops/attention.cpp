// Attention: the rules for its shapes and dtypes.
#include "families/attention/attention.hpp"

#include <algorithm>
#include <cmath>

#include "families/attention/written_out.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"

namespace tilery::detail::graph {
namespace {

/// The places of the arguments. Some operators have others in the place of the last.
enum Place : std::uint8_t {
  q,
  k,
  v,
  causal,
  scale,
  key_lengths,
  mask,
  window,
  softcap,
  sinks,
  dropout,
  seed,
  offset,
  query_offsets,
  key_offsets,
  page_table,
  return_lse,
  output = return_lse,
  lse,
  residual,
  cotangent,
  scores = return_lse,
  logits
};

Term plain_number(const OperatorCall& call, Place place) {
  if (!call[place] || call[place]->kind == Operation::Kind::scalar) return call[place];
  throw_error(Error::Kind::type, call.parameters[place].name,
              " must be a number as it was given, got an operator's result");
}

/// An array of integers in its own compute type, so that a kernel can read it where it lies.
Term integers(const OperatorCall& call, Place place) {
  const Expr& x = given(call, place);
  return cast(ExprParts::term(x), x.dtype() == DType::int32 ? DType::int32 : DType::int64);
}

void check_shapes(const OperatorCall& call) {
  const Dims& queries = call[q]->shape;
  const Dims& keys = call[k]->shape;
  const Dims& values = call[v]->shape;
  const bool paged = call.has(page_table);
  require(queries.size() == 4 && keys.size() == 4 && (paged || queries[0] == keys[0]) &&
              queries[3] == keys[3],
          call, q, k,
          paged ? "q must be (batch, heads, length, size) and k (pages, heads, slots, size), with "
                  "one size"
                : "q and k must be (batch, heads, length, size), with one batch and one size");
  require(keys[1] == 0 ? queries[1] == 0 : queries[1] % keys[1] == 0, call, q, k,
          "the heads of q must be a multiple of those of k");
  require(values.size() == 4 && std::equal(keys.begin(), keys.end() - 1, values.begin()), call, k,
          v, "v must have the batch, heads and length of k");
  require(!call.has(key_lengths) || call[key_lengths]->shape == Dims{queries[0]}, call,
          paged ? q : k, key_lengths,
          "key_lengths must have one element for each entry of the batch");
  require(
      !paged || (call[page_table]->shape.size() == 2 && call[page_table]->shape[0] == queries[0]),
      call, q, page_table, "page_table must be (batch, pages)");
  require(!call.has(sinks) || call[sinks]->shape == Dims{queries[1]}, call, q, sinks,
          "sinks must have one element for each head of q");
}

/// Only the pages that hold keys which count have to exist.
Term checked_pages(OperatorCall& call) {
  Term pages = call[page_table];
  if (call.has(key_lengths)) {
    const Term first = positions(pages->shape[1]) * length(call[k]->shape[2], DType::int64);
    pages = select(less(first, reshape(call[key_lengths], {pages->shape[0], 1})), pages, 0);
  }
  return checked(pages, call.require_within(pages, "page_table", call[k]->shape[0]));
}

/// Offsets that are out of range or fall are reported, and count as zeros meanwhile.
Term checked_offsets(OperatorCall& call, Place place, Place rows) {
  const Term& offsets = call[place];
  require(offsets->shape.size() == 1 && offsets->shape[0] > 0 &&
              offsets->shape == call[query_offsets]->shape,
          call, query_offsets, place,
          "offsets must have one element for each sequence, and one more");
  const std::int64_t count = offsets->shape[0];
  const std::int64_t limit = call[rows]->shape[2] + 1;
  const auto faults = [&](const Term& x, std::string_view name) {
    const Term own = checked(x, call.require_within(x, name, limit));
    return reduce(Reduction::max,
                  bit_or(less(own, 0), less_equal(length(limit, DType::int64), own)), {0}, 0);
  };
  const Term outside = faults(offsets, call.parameters[place].name);
  // A GPU reports whichever fault it meets first, so a bad offset must not also be a bad length.
  const Term steps =
      select(outside, 0, slice(offsets, 0, 1, count, 1) - slice(offsets, 0, 0, count - 1, 1));
  return select(bit_or(outside, faults(steps, "the sequences' lengths")), 0, offsets);
}

void add_sequences(OperatorCall& call, AttentionTerms& terms) {
  if (!call.has(query_offsets)) {
    if (call.has(key_offsets)) throw_error(Error::Kind::type, "key_offsets needs query_offsets");
    return;
  }
  if (call.has(key_lengths) || call.has(page_table))
    throw_error(Error::Kind::type, "packed sequences take neither key_lengths nor a page_table");
  require(call[q]->shape[0] == 1, call, q, query_offsets,
          "packed sequences lie end to end in a batch of 1");
  terms.add_sequences(
      checked_offsets(call, query_offsets, q),
      checked_offsets(call, call.has(key_offsets) ? key_offsets : query_offsets, k));
}

bool broadcasts_to(const Dims& shape, const Dims& whole) {
  const auto fits = [](std::int64_t own, std::int64_t other) { return own == 1 || own == other; };
  return shape.size() <= whole.size() &&
         std::equal(shape.begin(), shape.end(), whole.end() - shape.size(), fits);
}

void add_mask(const OperatorCall& call, AttentionTerms& terms) {
  if (!call.has(mask)) return;
  const DType dtype = call.dtype_of(mask);
  if (dtype != DType::boolean && !typing::wide_floats.accepts(dtype))
    throw_error(Error::Kind::type, "mask must be bool or a float of 16 bits or more, got ", dtype);
  const Dims whole = terms.scores_shape();
  Dims shape = call[mask]->shape;
  while (shape.size() < 4) shape = with_new_axis(shape, 0);
  require(broadcasts_to(shape, whole), call, q, mask,
          join("mask must broadcast to the scores' shape ", whole));
  // A CPU's routines read float64 only beside float64.
  const bool converts = dtype != DType::boolean && compute_type(dtype) != compute_type(call.dtype);
  terms.add_mask(
      reshape(as_operand(call[mask], converts ? compute_type(call.dtype) : dtype), shape));
}

void add_dropout(OperatorCall& call, AttentionTerms& terms) {
  call.require(call.number(dropout), [drawn = call.has(seed)](Scalar p) {
    if (!(p.real() >= 0 && p.real() <= 1))
      throw_error(Error::Kind::value, "attention: dropout must lie in [0, 1], got ", to_string(p));
    if (!drawn && p.real() != 0) throw_error(Error::Kind::type, "attention: dropout needs a seed");
  });
  if (!call.has(seed)) return;
  const RandomStream stream = call.random_stream(seed);
  terms.dropout = plain_number(call, dropout);
  terms.offset = plain_number(call, offset);
  (stream.seed->kind == Operation::Kind::scalar ? terms.seed_number : terms.seed) = stream.seed;
}

AttentionTerms terms_of(OperatorCall& call) {
  require_one_dtype(call, 3);
  check_shapes(call);
  AttentionTerms terms;
  terms.queries = operand(call, q);
  terms.keys = operand(call, k);
  terms.values = operand(call, v);
  const auto size = static_cast<double>(std::max<std::int64_t>(call[q]->shape[3], 1));
  terms.scale = call.has(scale) ? plain_number(call, scale)
                                : convert(literal(1 / std::sqrt(size)), compute_type(call.dtype));
  terms.causal = flag(call, causal);
  if (call.has(key_lengths)) terms.key_lengths = integers(call, key_lengths);
  if (call.has(page_table)) terms.page_table = cast(checked_pages(call), DType::int32);
  if (call.has(sinks)) terms.sinks = cast(call[sinks], compute_type(call.dtype));
  if (call.has(window)) {
    const std::int64_t keys = call.fixed(window).integer();
    if (keys < 1) throw_error(Error::Kind::value, "window must be 1 or more, got ", keys);
    const Dims whole = terms.scores_shape();
    terms.window = keys < std::max(whole[2], whole[3]) ? keys : 0;
  }
  if (call.has(softcap)) {
    terms.softcap = plain_number(call, softcap);
    call.require(call.number(softcap), [](Scalar cap) {
      if (cap.real() > 0 && std::isfinite(cap.real())) return;
      throw_error(Error::Kind::value, "attention: softcap must be positive and finite, got ",
                  to_string(cap));
    });
  }
  add_sequences(call, terms);
  add_mask(call, terms);
  add_dropout(call, terms);
  return terms;
}

Term attention_graph(OperatorCall& call) {
  const AttentionResults results = attention(terms_of(call));
  if (flag(call, return_lse)) call.also(results.lse, results.lse->type);
  return results.output;
}

Term forward_graph(OperatorCall& call) {
  const AttentionResults results = attention(terms_of(call));
  for (const Term& x : {results.lse, results.residual}) call.also(x, x->type);
  return results.output;
}

/// The kernels take only as much of `logits` as is pointwise. If the rest reads `scores`, those
/// are stored, so the result is right whatever the graph between the two is.
Term flex_graph(OperatorCall& call) {
  AttentionTerms terms = terms_of(call);
  const Dims shape = terms.scores_shape();
  const Term& given_scores = ExprParts::term(given(call, scores));
  if (terms.softcap)
    throw_error(Error::Kind::type, "a score function takes no softcap: write the cap into it");
  require(given_scores->shape == shape && broadcasts_to(call[logits]->shape, shape), call, scores,
          logits, "the score function's result must broadcast to the scores' shape");
  const Term result = convert(ExprParts::term(given(call, logits)), compute_type(call.dtype));
  terms.function = ScoreFunction(given_scores, {&result, 1}, terms.captures);
  const AttentionResults results = attention(terms);
  call.also(results.lse, results.lse->type);
  return results.output;
}

Term scores_graph(OperatorCall& call) {
  const Term all = written_out_scores(terms_of(call));
  call.dtype = all->type;
  return all;
}

Term backward_graph(OperatorCall& call) {
  const AttentionTerms terms = terms_of(call);
  const Dims& keys = terms.keys->shape;
  if (element_count(terms.scores_shape()) * keys[3] * terms.values->shape[3] == 0 ||
      std::max(keys[3], terms.values->shape[3]) > largest_head || call.has(key_lengths) ||
      call.has(query_offsets) || call.has(page_table)) {
    throw_error(Error::Kind::value, "only what PyTorch's own kernels take has a backward operator");
  }
  const AttentionTerms gradients =
      attention_gradients(terms, {call[output], call[lse], call[residual]}, call[cotangent], {});
  call.also(gradients.keys, call.dtype);
  call.also(gradients.values, call.dtype);
  if (gradients.bias) call.also(reshape(gradients.bias, call[mask]->shape), call.dtype_of(mask));
  return gradients.queries;
}

std::vector<Parameter> parameters_with(std::initializer_list<Parameter> more) {
  std::vector<Parameter> all = {{"q"},
                                {"k", Role::follower},
                                {"v", Role::follower},
                                {"causal", Role::flag, "False"},
                                {"scale", Role::number, "None"},
                                {"key_lengths", Role::indices, "None"},
                                {"mask", Role::own, "None"},
                                {"window", Role::axis, "None"},
                                {"softcap", Role::number, "None"},
                                {"sinks", Role::follower, "None"},
                                {"dropout", Role::number, "0.0"},
                                {"seed", Role::seed, "None", false, "dropout"},
                                offset_parameter,
                                {"query_offsets", Role::indices, "None"},
                                {"key_offsets", Role::indices, "None"},
                                {"page_table", Role::indices, "None"}};
  all.insert(all.end(), more);
  return all;
}

}  // namespace

Rows attention_rows() {
  const auto saved = [](std::string_view name) { return Parameter{name, Role::follower, "None"}; };
  return {
      with_results(0,
                   {"attention", parameters_with({{"return_lse", Role::flag, "False"}}),
                    typing::wide_floats, "nn.functional.scaled_dot_product_attention", 2,
                    "softmax(scale * q @ k.mT) @ v over (batch, heads, length, size). If causal, "
                    "the last query lines up with the last key.",
                    attention_graph}),
      {"_attention_scores", parameters_with({}), typing::wide_floats, "", 2,
       "scale * q @ k.mT, unrounded.", scores_graph},
      with_results(
          2, {"_flex_attention",
              parameters_with({{"scores", Role::own, "None"}, {"logits", Role::own, "None"}}),
              typing::wide_floats, "", 2,
              "Attention over a function of _attention_scores, and its log-sum-exp.", flex_graph}),
      with_results(3, {"_attention_forward", parameters_with({}), typing::wide_floats, "", 2,
                       "Also gives what the backward pass needs.", forward_graph}),
      with_results(0, {"_attention_backward",
                       parameters_with(
                           {saved("output"), saved("lse"), saved("residual"), saved("cotangent")}),
                       typing::wide_floats, "", 7, "The gradients of q, k, v and an additive mask.",
                       backward_graph}),
  };
}

}  // namespace tilery::detail::graph
