// The attention family: softmax(scale * queries * keys^T) * values, with no scores in memory.
#pragma once

#include <optional>

#include "graph/family.hpp"
#include "plan/launch.hpp"

namespace tilery::detail {

const Family& attention_family();

/// The most that the kernels take, for keys and for values. Larger heads get the decomposition.
inline constexpr std::int64_t largest_head = 256;

namespace graph {

/// The operands are as below. `scale` is a scalar node, and `key_lengths` may be empty.
Term attention(const Term& queries, const Term& keys, const Term& values, const Term& scale,
               const Term& key_lengths, bool causal);

}  // namespace graph

/// A program's call. Its shape is (batch, heads, queries, value size), and it has no epilogue:
/// there is one step and one output. The three operands have one dtype, which is no fp8. Head h
/// uses key head h / (heads / key heads). A query that sees no key gives zeros.
struct Attention {
  explicit Attention(const Program& program)
      : queries(program.call->operands[0]),
        keys(program.call->operands[1]),
        values(program.call->operands[2]),
        scale(program.call->scalars[0]),
        causal(program.call->attributes[0] != 0) {
    if (program.call->operands.size() > 3) key_lengths = program.call->operands[3];
  }

  StridedArray queries;  ///< (batch, heads, queries, size)
  StridedArray keys;     ///< (batch, key heads, keys, size)
  StridedArray values;   ///< (batch, key heads, keys, value size)
  /// (batch), int32 or int64, clamped to [0, keys]. What lies beyond may be NaN, and never counts.
  std::optional<StridedArray> key_lengths;
  int scale;    ///< The slot of a scalar of the compute type. It may have any sign.
  bool causal;  ///< The last query lines up with the last key that counts.
};

namespace evaluator {
std::vector<Candidate> attention_candidates(const Program& program, const InstructionSet& set);
}
namespace emitter {
std::vector<Candidate> attention_candidates(const Program& program, const Machine& machine);
}

}  // namespace tilery::detail
