// The families that order the elements of rows: the sort, and the nucleus that does without one.
#pragma once

#include <array>

#include "graph/family.hpp"
#include "plan/launch.hpp"

namespace tilery::detail {

const Family& sort_family();
const Family& nucleus_family();

namespace graph {

/// The first `count` values of the stable sort along an axis, and the int64 positions that they
/// came from. NaN is the greatest value, and the zeros are equal.
std::array<Term, 2> sorted(const Term& x, int axis, std::int64_t count, bool descending);

/// Whether these are known to be such positions along the last axis, so that no row has one twice.
bool are_sorted_positions(Term indices);

/// For each row of (rows, length), the int64 position of the best score among the elements that are
/// outweighed by less than the row's limit. All are float32, and a weight of 0 is never chosen.
Term nucleus(const Term& weights, const Term& scores, const Term& limits);

}  // namespace graph

/// A program's call.
struct RowSort {
  explicit RowSort(const Program& program);

  /// Whether a PackedKey holds each element's rank and position.
  [[nodiscard]] bool packs() const;

  StridedArray x;                       ///< (rows, length), and never bool.
  StridedArray values;                  ///< (rows, count)
  std::optional<StridedArray> indices;  ///< Likewise.
  bool descending;
};

namespace evaluator {
Candidate sort_candidate(const Program& program);
Candidate nucleus_candidate(const Program& program);
}  // namespace evaluator
namespace emitter {
std::vector<Candidate> sort_candidates(const Program& program, const Machine& machine);
Candidate nucleus_candidate(const Program& program, const Machine& machine);
}  // namespace emitter

}  // namespace tilery::detail
