// The matmul family: batches of matrix products, with an epilogue.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "graph/family.hpp"
#include "plan/program.hpp"

namespace tilery::detail {

const Family& matmul_family();

/// What a GPU may give up for speed.
enum class Precision : std::uint8_t {
  exact,
  tf32,  ///< Operands of float32 may be rounded to 10 bits of mantissa.
  /// Products of fp8 may be added in about 14 bits: each 128 of them, or all.
  promoted_fp8,
  fast_fp8,
};

/// How many values each quantised code holds: a uint8 has two of 4 bits.
constexpr int packing_of(DType codes) { return codes == DType::uint8 ? 2 : 1; }

/// One scale for each block of an operand's rows or columns, and of K.
struct Scales {
  StridedArray array;  ///< (blocks of rows or columns, blocks of K)
  std::int64_t outer = 1;
  std::int64_t depth = 1;
  std::optional<StridedArray> zeros = {};  ///< In the same shape, to subtract before scaling.
};

/// Groups that cut the rows of a product, or its K, at ends that only the device knows.
struct Groups {
  StridedArray ends;
  bool cut_depth = false;

  [[nodiscard]] std::int64_t count() const { return ends.shape[0]; }
};

namespace graph {

/// (batch..., M, K) by (batch..., K, N), whose batch axes broadcast. Both have one `storage`.
Term matmul(const Term& left, const Term& right, Precision precision);
inline Term matmul(const Term& left, const Term& right, bool tf32) {
  return matmul(left, right, tf32 ? Precision::tf32 : Precision::exact);
}

/// Whether it is a view with its last two axes swapped.
bool is_transposed(const Term& x);

}  // namespace graph

/// A program's call. Its shape is (batch..., M, N), with batch axes merged, into M too, wherever
/// all arrays allow. Both operands are of one float dtype or int8, and have those batch extents.
struct Matmul {
  explicit Matmul(const Program& program)
      : left(program.call->operands[0]),
        right(program.call->operands[1]),
        precision(static_cast<Precision>(program.call->attributes[0])) {}

  StridedArray left;   ///< (batch..., M, K)
  StridedArray right;  ///< (batch..., K, N)
  Precision precision;
};

/// What the families of other products share: an epilogue over the result's own axes.
class MatrixFamily : public Family {
 public:
  explicit MatrixFamily(std::string name) : Family(std::move(name), {}) {}

  [[nodiscard]] std::optional<bool> arrange(Program& program, const IndexMap& map) const override;
};

/// See Family::arrange. False if the epilogue would leave only narrow tiles.
bool arrange_matmul(Program& program, const IndexMap& map);

}  // namespace tilery::detail
