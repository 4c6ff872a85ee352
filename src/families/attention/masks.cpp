#include "families/attention/masks.hpp"

#include <tilery/core/arithmetic.hpp>

#include "families/attention/attention.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

using std::int64_t;
constexpr int word_bits = 32;
constexpr int square_words = mask_square / word_bits;

Term counting(int64_t extent) { return convert(positions(extent), DType::int32); }

/// `axis`, filled up to a multiple of `length`, becomes two axes of which the second has that
/// length.
Term in_runs(const Term& x, int axis, int64_t multiple, int64_t length, int fill) {
  const int64_t extent = round_up(x->shape[axis], multiple);
  const Term padded = extent == x->shape[axis]
                          ? x
                          : pad(x, axis, 0, extent - x->shape[axis], constant(fill, x->type));
  Dims shape = with_new_axis(with_extent(x->shape, axis, length), axis);
  shape[axis] = extent / length;
  return reshape(padded, shape);
}

/// Reduces the truths of (batch, heads, rows, words) over each square.
Term over_squares(Reduction reduction, const Term& truths, int identity) {
  const int64_t height = truths->shape[2] == 1 ? 1 : mask_square;
  const int64_t width = truths->shape[3] == 1 ? 1 : square_words;
  const Term squares = reduce(
      reduction, in_runs(in_runs(truths, 3, width, width, identity), 2, height, height, identity),
      {3, 5});
  const Dims& shape = squares->shape;
  return reshape(squares, {shape[0], shape[1], shape[2], shape[4]});
}

/// The (rows, 2) intervals of the rows of one side, given both sides' offsets.
Term intervals(const Term& own, const Term& other, int64_t rows, std::optional<int64_t> before,
               std::optional<int64_t> after) {
  const Term row = reshape(positions(rows), {rows, 1});
  const Term begun = less_equal(own, row);
  // A row outside every sequence gets an empty interval.
  const auto next = [&](const Term& offsets) {
    const int64_t count = offsets->shape[0];
    return reduce(Reduction::min, select(begun, slice(offsets, 0, count - 1, count, 1), offsets),
                  {1});
  };
  const Term begin = reduce(Reduction::max, select(begun, other, slice(other, 0, 0, 1, 1)), {1});
  const Term end = next(other);
  const auto moved = [&](int64_t by) {
    return minimum(maximum(row + (end - next(own)) + length(by, DType::int64), begin), end);
  };
  const std::array sides = {convert(before ? moved(-*before) : begin, DType::int32),
                            convert(after ? moved(*after + 1) : end, DType::int32)};
  return concat(sides, 1);
}

}  // namespace

Term packed_bits(const Term& truths) {
  const Term ones = convert(truths, DType::int32);
  if (truths->shape[3] == 1) return cast(-ones, DType::int32);
  const Term runs = in_runs(ones, 3, mask_square, word_bits, 0);
  const Term words = reduce(Reduction::sum, shift_left(runs, counting(word_bits)), {4});
  return cast(reshape(words, with_extent(truths->shape, 3, runs->shape[3])), DType::int32);
}

Term unpacked_bits(const Term& bits, int64_t columns) {
  if (bits->shape[3] == 1) return bit_and(bits, 1);
  const Term runs =
      bit_and(shift_right(reshape(bits, with_new_axis(bits->shape, 4)), counting(word_bits)), 1);
  return slice(reshape(runs, with_extent(bits->shape, 3, bits->shape[3] * word_bits)), 3, 0,
               columns, 1);
}

Term classed_squares(const Term& shown, const Term& untouched, int64_t columns) {
  const int64_t count = divide_up<int64_t>(columns, mask_square);
  const Term any = over_squares(Reduction::max, not_equal(shown, 0), 0);
  const Term partial = over_squares(Reduction::max, not_equal(untouched, -1), 0);
  const Term entries = select(any, counting(count) * 2 + convert(partial, DType::int32),
                              length(2 * count, DType::int32));
  return cast(reversed(scan(Reduction::min, reversed(entries, 3), 3), 3), DType::int32);
}

Term classed_squares_of_bias(const Term& bias, int64_t columns) {
  return classed_squares(packed_bits(not_equal(bias, -infinity)), packed_bits(equal(bias, 0)),
                         columns);
}

void AttentionTerms::add_mask(const Term& mask) {
  if (element_count(scores_shape()) == 0) return;
  if (mask->storage == DType::boolean) {
    bits = packed_bits(mask);
    squares = classed_squares(bits, bits, scores_shape()[3]);
  } else {
    bias = mask;
    squares = classed_squares_of_bias(mask, scores_shape()[3]);
  }
}

void AttentionTerms::add_sequences(const Term& query_offsets, const Term& key_offsets) {
  query_intervals = intervals(query_offsets, key_offsets, queries->shape[2], before(), after());
  key_intervals = intervals(key_offsets, query_offsets, keys->shape[2], after(), before());
  causal = false;
  window = 0;
}

}  // namespace tilery::detail::graph
