// Contraction: a sum over an axis that a program's box lacks. It reads its operands from memory,
// and the program's steps are its epilogue.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include <tilery/dims.hpp>
#include <tilery/dtype.hpp>

namespace tilery::detail {

/// An array that a contraction reads. No extent is 0. Offsets and strides count elements, and may
/// be 0 or negative.
struct Factor {
  DType dtype = DType::float32;
  int buffer = 0;
  std::int64_t offset = 0;
  int alignment = 1;  ///< Bytes, 16 at most, that divide the address of the element at index zero.
  Dims shape;
  Dims strides;
};

/// The box is (batch..., M, N), with batch axes merged, into M too, wherever all operands allow.
/// The factors have one float dtype, and the box's batch extents.
struct Matmul {
  Factor left;        ///< (batch..., M, K)
  Factor right;       ///< (batch..., K, N)
  bool tf32 = false;  ///< The factors are float32, and may be rounded to 10 bits of mantissa.
};

/// The box is (images, height, width, filters). The factors have one dtype, which is no fp8.
struct Convolution {
  using Pair = std::array<std::int64_t, 2>;  ///< Along the height, then the width.

  Factor image;    ///< (images, channels, height, width)
  Factor filters;  ///< (filters, channels, height, width)
  Pair stride = {1, 1};
  Pair padding = {0, 0};  ///< Zeros on both sides.
  Pair dilation = {1, 1};
  bool tf32 = false;  ///< As a Matmul's.
};

/// softmax(scale * queries * keys^T) * values, with the box (batch, heads, queries, value size). It
/// has no epilogue: the program has one step and one output. The three factors have one dtype,
/// which is no fp8, and sizes of at most `largest_head`. Head h uses key head h / (heads / key
/// heads). A query that sees no key gives zeros.
struct Attention {
  Factor queries;  ///< (batch, heads, queries, size)
  Factor keys;     ///< (batch, key heads, keys, size)
  Factor values;   ///< (batch, key heads, keys, value size)
  /// (batch), int32 or int64, clamped to [0, keys]. What lies beyond may be NaN, and never counts.
  std::optional<Factor> key_lengths;
  int scale = 0;        ///< The slot of a scalar of the compute type. It may have any sign.
  bool causal = false;  ///< The last query lines up with the last key that counts.
};

inline constexpr std::int64_t largest_head = 256;

/// Each entry of the box (entries, columns) is the sum of the rows whose index names it, in an
/// order that the indices decide. Other indices name nothing. As with attention, there is no
/// epilogue.
struct ScatterAdd {
  Factor indices;  ///< (rows), of any integer dtype.
  Factor rows;     ///< (rows, columns)
};

using Contraction = std::variant<Matmul, Convolution, Attention, ScatterAdd>;

}  // namespace tilery::detail
