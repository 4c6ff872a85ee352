// The attention family: softmax(logits) * values, with no scores in memory, and its gradients.
//
// A query's logits are f(scale * queries * keys^T) + bias, over the keys that it sees, where f is a
// soft cap or a score function. Head h uses key head h / (heads / key heads). A query that sees no
// key gives zeros.
#pragma once

#include <array>
#include <optional>

#include "families/attention/score_function.hpp"
#include "graph/family.hpp"
#include "plan/launch.hpp"

namespace tilery::detail {

/// Its results are the output, the log-sum-exp and, if it `is_natural`, what rounding took from
/// that.
const Family& attention_family();
/// Its results are the gradients of the queries, the keys and the values.
const Family& attention_gradient_family();

/// The most that the kernels take, for keys and for values. Larger heads get the decomposition.
inline constexpr std::int64_t largest_head = 256;
/// The side of the squares in which a stored mask is classed: see kernels/attention_mask.hpp.
inline constexpr int mask_square = 128;

/// The operands of both families, in the order of a call. Only the first four are always there. An
/// extent of 1 in a mask, or in what is made of one, is broadcast.
template <class Array, class Number>
struct AttentionOperands {
  Array queries;  ///< (batch, heads, queries, size). It has the dtype of the next two, no fp8.
  Array keys;     ///< (batch, key heads, keys, size), or (pages, key heads, slots, size)
  Array values;   ///< Likewise, with a size of their own.
  Number scale;   ///< Of the compute type. It may have any sign.
  /// (batch), int32 or int64, clamped to [0, keys]. What lies beyond may be NaN, and never counts.
  Array key_lengths;
  Array page_table;  ///< (batch, pages), int32 or int64
  Array sinks;       ///< (heads), of the compute type
  Number softcap;
  Array bias;     ///< (batch, heads, queries, keys)
  Array bits;     ///< A bool mask, as int32 (batch, heads, queries, words).
  Array squares;  ///< Of either kind of mask.
  /// For packed sequences, as int32 (queries, 2): the first key that each sees, and the one past
  /// its last. They take the place of `causal` and `window`.
  Array query_intervals;
  Array key_intervals;  ///< Likewise, the queries that see each key.
  Number dropout;
  Array seed;  ///< Of rank 0, unless the seed is the next.
  Number seed_number;
  Number offset;

  // The rest are the backward pass's: see kernels/attention_backward.hpp.
  Array cotangent;
  Array lse;  ///< (batch, heads, queries or a few more), as the next two are.
  Array residual;
  Array delta;
  Array key_bits;  ///< `bits` and `squares` of the transposed mask.
  Array key_squares;

  bool causal = false;      ///< The last query lines up with the last key that counts.
  std::int64_t window = 0;  ///< If positive, a query sees only keys nearer to its place than this.

  ScoreFunction function;  ///< Its captures come after all the operands above.

  /// Calls f on each operand's member in turn.
  template <class Self, class F>
  static void for_each(Self& x, F f) {
    const auto each = [&](auto&... members) { (f(members), ...); };
    each(x.queries, x.keys, x.values, x.scale, x.key_lengths, x.page_table, x.sinks, x.softcap,
         x.bias, x.bits, x.squares, x.query_intervals, x.key_intervals, x.dropout, x.seed,
         x.seed_number, x.offset, x.cotangent, x.lse, x.residual, x.delta, x.key_bits,
         x.key_squares);
  }

  /// Whether logits stay in natural units, because they may be too large to multiply by log2(e).
  [[nodiscard]] bool is_natural() const { return bias || function; }
  /// Whether a GPU's tiles of keys must start at multiples of their width.
  [[nodiscard]] bool needs_aligned_tiles() const {
    return squares || dropout || page_table || function;
  }

  /// How far a query sees before its own place, and after it. There is no value if nothing limits
  /// it.
  [[nodiscard]] std::optional<std::int64_t> before() const {
    return window > 0 ? std::optional(window - 1) : std::nullopt;
  }
  [[nodiscard]] std::optional<std::int64_t> after() const { return causal ? 0 : before(); }
};

namespace graph {

struct AttentionTerms : AttentionOperands<Term, Term> {
  AttentionTerms() = default;
  AttentionTerms(std::span<const Term> operands, const Attributes& attributes);

  [[nodiscard]] std::vector<Term> operands() const;
  [[nodiscard]] Attributes attributes() const;
  /// (batch, heads, queries, keys)
  [[nodiscard]] Dims scores_shape() const;

  /// `mask` has rank 4. It is additive unless its storage is bool.
  void add_mask(const Term& mask);
  /// Each has the int64 start of every sequence, and then the end of the last, in rising order.
  /// `causal` and `window` must have been set.
  void add_sequences(const Term& query_offsets, const Term& key_offsets);

  std::vector<Term> captures;
};

struct AttentionResults {
  Term output;
  Term lse;
  Term residual;
};

AttentionResults attention(AttentionTerms call);

/// Those of the operands that have any. Either cotangent may be empty.
AttentionTerms attention_gradients(AttentionTerms call, const AttentionResults& results,
                                   Term output_cotangent, const Term& lse_cotangent);

}  // namespace graph

/// With that shape. An extent of 1 is broadcast, and a larger one is cut.
StridedArray spread_to(StridedArray array, const Dims& shape);

/// A program's call. A number is the slot of its scalar. The forward program's shape is (batch,
/// heads, queries, value size), and neither has an epilogue.
struct Attention : AttentionOperands<std::optional<StridedArray>, std::optional<int>> {
  explicit Attention(const Program& program);

  [[nodiscard]] DType dtype() const { return queries->dtype; }
  [[nodiscard]] std::int64_t group() const { return queries->shape[1] / keys->shape[1]; }
  /// The most keys that a query can see.
  [[nodiscard]] std::int64_t capacity() const {
    return keys->shape[2] * (page_table ? page_table->shape[1] : 1);
  }

  [[nodiscard]] Dims scores_shape() const {
    return {queries->shape[0], queries->shape[1], queries->shape[2], capacity()};
  }

  /// Results 1 and 2, where anything reads them.
  std::array<std::optional<StridedArray>, 2> results;
  /// The score function, whose inputs have the shape of the scores.
  Region steps;
};

namespace evaluator {
std::vector<Candidate> attention_candidates(const Program& program, const InstructionSet& set);
std::vector<Candidate> attention_gradient_candidates(const Program& program,
                                                     const InstructionSet& set);
}  // namespace evaluator
namespace emitter {
std::vector<Candidate> attention_candidates(const Program& program, const Machine& machine);
std::vector<Candidate> attention_gradient_candidates(const Program& program,
                                                     const Machine& machine);
}  // namespace emitter

}  // namespace tilery::detail
