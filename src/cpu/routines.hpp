// The table of routines. It is compiled once for each instruction set, and one is chosen at run
// time.
#pragma once

#include <string_view>
#include <vector>

#include <tilery/core/config.hpp>
#include <tilery/dtype.hpp>

#include "cpu/instruction.hpp"
#include "graph/primitive.hpp"

namespace tilery::detail::evaluator {

#define TILERY_ROW(...) +1
inline constexpr int dtype_count = 0 TILERY_DETAIL_DTYPES(TILERY_ROW);
#undef TILERY_ROW
inline constexpr int pointwise_count = std::size(pointwise_facts);
inline constexpr int reduction_count = static_cast<int>(Reduction::nanargmin) + 1;

/// Sums and products of float32 carry their running value in float64, so that its error does not
/// grow with the row.
constexpr DType state_type(Reduction reduction, DType type) {
  const bool rounds = reduction == Reduction::sum || reduction == Reduction::prod;
  return rounds && type == DType::float32 ? DType::float64 : type;
}

constexpr bool finds_index(Reduction reduction) { return reduction >= Reduction::argmax; }

/// These say whether a routine prefetches. So do all patterns, and float32 folds along the width.
constexpr bool is_paced(Pointwise primitive, DType result) {
  return result == DType::float32 && primitive != Pointwise::select && primitive != Pointwise::sign;
}

constexpr bool is_paced_conversion(DType from, DType to) {
  const DType other = from == DType::float32 ? to : to == DType::float32 ? from : DType::boolean;
  return other == DType::float16 || other == DType::bfloat16;
}

/// In each pair, [0] is for rows that lie along the width, and [1] for rows that run down the
/// lines.
struct ReductionRoutines {
  Routine reset = nullptr;
  Routine merge = nullptr;  ///< Takes in in[0] (and in[1]), the state of a later part of the row.
  Routine reduce[2] = {};
  Routine scan[2] = {};
  Routine finish = nullptr;  ///< If the state is not yet the result, writes that to `out`.
};

/// Several float32 steps in one loop, with the same bits as the steps apart.
struct Pattern {
  /// In prefix order: a Pointwise, or -1 - k for in[k].
  int terms[12] = {};
  int length = 0;
  const char* text = nullptr;
  Routine map = nullptr;
  /// Also adds each line to `state`, and stores only if there is an `out`. May be null.
  Routine sum = nullptr;
};

/// Those that only move elements, or count them.
struct MoveRoutines {
  struct ForSize {
    Routine gather;        ///< Reads in[0] by the instruction's strides.
    Routine bounded_load;  ///< Likewise, with zeros for what lies outside the instruction's bounds.
    /// Reads in[0], moved by the int64 indices in[1]. Outside the bounds it gives the immediate.
    Routine lookup;
    Routine scatter;  ///< Writes `out` by the instruction's strides.
    Routine transpose;
  };

  ForSize sizes[4];  ///< By log2 of the element's size.
  /// Write the offsets of in[0], whose elements have 2^immediate bytes, as int32 and as int64.
  Routine coordinates[2];
  Routine positions;  ///< Writes the tile's positions in the row.
};

template <class T>
struct MatrixRoutines;

struct Routines {
  Routine convert[dtype_count][dtype_count] =
      {};                           ///< [from][to], if they are equal or one computes.
  Routine round[dtype_count] = {};  ///< From float32 to float32, through a 16-bit float.
  Routine pointwise[pointwise_count][dtype_count] = {};
  ReductionRoutines reductions[reduction_count][dtype_count] = {};
  Pattern patterns[32] = {};  ///< Longest first; unused ones have no length.
  const MoveRoutines* moves = nullptr;
  const MatrixRoutines<float>* float32_matrices = nullptr;
  const MatrixRoutines<double>* float64_matrices = nullptr;
};

struct InstructionSet {
  std::string_view name;
  const Routines* routines = nullptr;
};

/// Those that this processor runs, best first.
const std::vector<InstructionSet>& instruction_sets();

/// The best, or the one that TILERY_CPU_ISA names.
const InstructionSet& instruction_set();

}  // namespace tilery::detail::evaluator
