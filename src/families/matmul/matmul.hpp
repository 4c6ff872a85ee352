// The matmul family: batches of matrix products, with an epilogue.
#pragma once

#include "graph/family.hpp"
#include "plan/program.hpp"

namespace tilery::detail {

const Family& matmul_family();

namespace graph {

/// (batch..., M, K) by (batch..., K, N), whose batch axes broadcast. Both have one `storage`.
Term matmul(const Term& left, const Term& right, bool tf32);

}  // namespace graph

/// A program's call. Its shape is (batch..., M, N), with batch axes merged, into M too, wherever
/// all arrays allow. Both operands have one float dtype, and those batch extents.
struct Matmul {
  explicit Matmul(const Program& program)
      : left(program.call->operands[0]),
        right(program.call->operands[1]),
        tf32(program.call->attributes[0] != 0) {}

  StridedArray left;   ///< (batch..., M, K)
  StridedArray right;  ///< (batch..., K, N)
  bool tf32;           ///< The operands are float32, and may be rounded to 10 bits of mantissa.
};

/// See Family::arrange. False if the epilogue would leave only narrow tiles.
bool arrange_matmul(Program& program, const IndexMap& map);

}  // namespace tilery::detail
