// The routines that the families' matrix kernels are made of, for a compute type T and one
// instruction set.
#pragma once

#include <cstddef>

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/tile/cpu/product.hpp>

#include "cpu/routines.hpp"

namespace tilery::detail::evaluator {

using simd::Product;
using simd::Strided;

/// A matrix as it is stored, at any alignment. Strides are in bytes.
struct Block {
  const std::byte* data = nullptr;
  int64 rows = 0;
  int64 columns = 0;
  int64 pitch = 0;
  int64 step = 0;

  [[nodiscard]] const std::byte* at(int64 i, int64 j) const {
    return data + (i * pitch + j * step);
  }
  [[nodiscard]] Block transposed() const { return {data, columns, rows, step, pitch}; }

  /// Nothing, unless one side is contiguous for elements of `size` bytes.
  [[nodiscard]] simd::Upcoming upcoming(int64 size) const {
    if (step != size && pitch != size) return {};
    const Block runs = step == size && (columns > 1 || pitch != size) ? *this : transposed();
    const auto* first = reinterpret_cast<const char*>(data);
    const int64 bytes = runs.columns * size;
    if (runs.pitch == bytes) return {first, 1, runs.rows * bytes};
    return {first, runs.rows, bytes, runs.pitch};
  }
};

/// A run of quantised codes. Each value is (code - zero) * scale, rounded.
struct Codes {
  const std::byte* data = nullptr;
  int64 step = 1;
  int64 count = 0;  ///< Of values.
  float zero = 0;
  float scale = 1;
  DType rounded = DType::float32;
};

/// The softmax of some queries over the keys so far. Each array is indexed by query first.
template <class T>
struct Softmax {
  int64 queries = 0;
  int64 size = 0;         ///< Of a value.
  T* greatest = nullptr;  ///< Of the scaled scores. Never -inf, so that it can be subtracted.
  T* total = nullptr;     ///< Of the weights: e to the power of each scaled score, less `greatest`.
  Strided<T> sums;        ///< Of the values, times their weights.

  [[nodiscard]] Softmax part(int64 first, int64 count) const {
    return {count, size, greatest + first, total + first, sums.from(first, 0)};
  }
};

/// The next tile of a Softmax.
template <class T>
struct Scores {
  Strided<T> scores;  ///< (query, key), contiguous along the same side as the sums.
  int64 keys = 0;
  T scale = 1;
};

/// Scores become scale * score or, with a cap, cap * tanh(that / cap).
template <class T>
struct Squashing {
  T* scores = nullptr;
  int64 count = 0;
  T scale = 1;
  T cap = 0;
  T* slopes = nullptr;  ///< Gets the cap's derivatives. With these, `count` fills whole vectors.
};

/// Scores become probabilities, and their cotangents, the pulls, become those of the scores. The
/// three arrays lie alike, as (key, query), and the queries fill whole vectors.
template <class T>
struct ScoreGradients {
  Strided<T> scores;
  Strided<T> pulls;
  const T* slopes = nullptr;
  int64 keys = 0;
  int64 queries = 0;
  T scale = 1;
  bool is_natural = false;  ///< If not, `lse` has been multiplied by log2(e).
  const T* lse = nullptr;
  const T* residual = nullptr;
  const T* delta = nullptr;
};

template <class T>
struct MatrixRoutines {
  using Multiply = void (*)(const Product<T>&);

  /// Those that read one dtype.
  struct Reader {
    /// Widens to rows that are `pitch` apart.
    void (*pack)(const Block& from, T* out, int64 pitch) = nullptr;
    /// Widens to the panels that `multiply` takes, which are `pitch` apart.
    void (*pack_panels)(const Block& from, T* out, int64 pitch) = nullptr;
    /// These two suit a few rows, and read b once, where it lies.
    Multiply dots = nullptr;    ///< b's columns are contiguous, as are a's rows.
    Multiply stream = nullptr;  ///< b's rows are contiguous.
    /// For 8-bit dtypes, if T is float.
    void (*decode)(const Codes&, float* out) = nullptr;
  };

  /// In each pair, [0] is for contiguous keys and values, and [1] for contiguous queries, whose
  /// arrays are padded to whole vectors.
  struct Attending {
    /// Turns the scores to weights, and rescales the sums for those to be added.
    void (*weigh)(const Softmax<T>&, const Scores<T>&) = nullptr;
    /// Divides the sums by their total, unless that is zero.
    void (*normalise)(const Softmax<T>&) = nullptr;
  };

  int64 lanes = 0;
  int64 panel_width = 0;
  Multiply multiply = nullptr;  ///< simd::multiply_panels
  Reader readers[dtype_count] = {};
  Attending attending[2] = {};
  void (*squash)(const Squashing<T>&) = nullptr;
  void (*differentiate)(const ScoreGradients<T>&) = nullptr;
};

template <class T>
const MatrixRoutines<T>& matrix_routines_of(const Routines& routines) {
  if constexpr (is_same<T, float>) {
    return *routines.float32_matrices;
  } else {
    return *routines.float64_matrices;
  }
}

}  // namespace tilery::detail::evaluator
