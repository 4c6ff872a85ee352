// Products whose operands are stored as codes, with a scale for each block of them.
#pragma once

#include <vector>

#include "families/matmul/matmul.hpp"
#include "plan/launch.hpp"

namespace tilery::detail {

/// The side of a block of scales for fp8.
inline constexpr std::int64_t scale_block = 128;

namespace graph {

/// A weight of (outputs, K). `codes` is (outputs, K / packing), and `scales` and the optional
/// `zeros` are (outputs, groups). A group is whole codes.
struct QuantizedWeight {
  Term codes;
  Term scales;
  Term zeros = {};

  /// Rounded to the scales' `storage`.
  [[nodiscard]] Term dequantized() const;
};

/// x (..., K), which has the scales' `storage`, times the weight transposed.
Term quantized_product(const Term& x, const QuantizedWeight& weight);

/// (M, K) by (K, N), both of one fp8. The float32 scales are (rows or blocks of them, blocks of K)
/// and (blocks of K, columns or blocks of them).
Term block_scaled_product(const Term& a, const Term& b, const Term& a_scales, const Term& b_scales);

}  // namespace graph

/// A program's call of a quantised product. Its shape is (tokens, outputs).
struct QuantizedProduct {
  explicit QuantizedProduct(const Program& program);

  StridedArray x;
  StridedArray codes;
  Scales scales;
};

namespace emitter {
std::vector<Candidate> quantized_candidates(const Program& program, const Machine& machine);
}

}  // namespace tilery::detail
