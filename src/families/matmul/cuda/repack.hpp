// Copies an operand that a pipeline would read slowly to scratch memory, where that pays.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "cuda/machine.hpp"
#include "plan/program.hpp"

namespace tilery::detail::emitter {

/// Some of a program's work, on operands that may lie in scratch memory.
struct Portion {
  std::vector<Program> copies;  ///< Which run first.
  Program program;
  std::int64_t reserved = 0;         ///< The bytes of scratch memory that the copies take.
  std::optional<Call> unsplit = {};  ///< The call as it was, if its operands are now planes.
};

/// Less work than this, in FMAs, is over before another kernel has started.
inline constexpr double least_repacked_work = 1 << 24;

/// How a copy lies: with its axes in `order`, and with its rows, which are the last `row_rank` of
/// those, at multiples of `row_bytes`.
struct Arrangement {
  Dims order;
  int row_rank = 1;
  int row_bytes = 16;

  /// The copy of an array's distinct elements, `reserved` bytes into scratch memory, and its bytes.
  [[nodiscard]] std::pair<StridedArray, std::int64_t> place(const StridedArray& array, DType dtype,
                                                            std::int64_t reserved) const;
};

/// That which keeps a matrix contiguous along the side that it most nearly is.
Arrangement arrangement_of(const StridedArray& matrix);

/// Moves an operand to scratch memory if it fits `room`. A broadcast stays one.
void relocate(Portion& portion, int operand, const Arrangement& arrangement, std::int64_t room);

/// The same with a copy of each operand that threads would still have to load element by element.
Portion with_odd_rows_repacked(Portion portion, const Machine& machine);

/// With operand 0 as (batch..., M, K) and operand 1 as (batch..., K, N). `along_k` says that wgmma
/// cannot transpose them.
Portion repack_matmul(const Program& program, bool along_k, const Machine& machine);

}  // namespace tilery::detail::emitter
