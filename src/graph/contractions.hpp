// Nodes that sum products over an axis. They read their factors from memory, each in the dtype of
// its `storage`. A sum of nothing is folded to zeros here, so no kernel meets one.
#pragma once

#include "graph/node.hpp"

namespace tilery::detail::graph {

/// The most that attention takes, for keys and for values.
inline constexpr std::int64_t largest_head = 256;

/// As `cast`, but under any views, so that all the views of one value share its rounded copy.
Term as_factor(const Term& x, DType dtype);

/// With its last two axes swapped.
Term transposed(const Term& x);

/// (batch..., M, K) by (batch..., K, N), whose batch axes broadcast.
Term matmul(const Term& left, const Term& right, bool tf32);

/// (images, channels, height, width) by (filters, channels, height, width), which fit the image.
Term convolution(const Term& image, const Term& filters, const ContractionOptions& options);

/// Over (batch, heads, length, size). `scale` is a scalar node, and `key_lengths` may be empty.
Term attention(const Term& queries, const Term& keys, const Term& values, const Term& scale,
               const Term& key_lengths, bool causal);

/// (rows, columns) into (entries, columns), by one index for each row. One out of range adds
/// nothing.
Term scatter_add(const Term& rows, const Term& indices, std::int64_t entries);

}  // namespace tilery::detail::graph
