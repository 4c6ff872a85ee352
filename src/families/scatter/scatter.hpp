// The families that write at indices, and the lookups that read at them. Scatter replaces some rows
// of a table. Scatter-add sums rows into one, and is the transpose of a lookup.
#pragma once

#include "graph/family.hpp"
#include "plan/launch.hpp"
#include "runtime/bad_index.hpp"

namespace tilery::detail {

const Family& scatter_family();
const Family& scatter_add_family();

namespace graph {

/// Replaces `axis` of `table` by the axes of the int64 `indices`. One that is out of range gives
/// NaN, or 0 for integers.
Term lookup(const Term& table, const Term& indices, int axis);
/// Likewise with an index for each element of the result, which has their shape. They have the
/// table's rank, and no greater extent on any other axis.
Term gather(const Term& table, const Term& indices, int axis);

/// (rows, columns) into (entries, columns), by one index for each row. One out of range adds
/// nothing. An entry's rows may also be joined by prod, max or min; one that has none is still 0.
Term scatter_add(const Term& rows, const Term& indices, std::int64_t entries,
                 Reduction reduction = Reduction::sum);

/// `table`, with source[i] in the place of table[indices[i]] along `axis`. The last of equal
/// indices prevails. One that breaks the rule writes nothing. A GPU is quicker if it is told
/// that they are all `distinct`.
Term scatter(const Term& table, const Term& source, const Term& indices, int axis,
             const IndexRule& rule, bool distinct = false);

/// The row-major offset in an array of `shape` of the element that each index names, as in
/// `gather`. It is -1 for an index that is out of range.
Term flat_offsets(const Dims& shape, const Term& indices, int axis);

}  // namespace graph

/// A scatter-add's attributes are its entries, and then its reduction unless that is the sum.
inline Reduction scatter_reduction(const Attributes& attributes) {
  return attributes.size() > 1 ? static_cast<Reduction>(attributes[1]) : Reduction::sum;
}

/// A program's call, with the shape (entries, columns) and no epilogue. Each entry is the sum of
/// the rows whose index names it, in an order that the indices decide.
struct ScatterAdd {
  explicit ScatterAdd(const Program& program)
      : indices(program.call->operands[0]),
        rows(program.call->operands[1]),
        reduction(scatter_reduction(program.call->attributes)) {}

  StridedArray indices;  ///< (rows), of any integer dtype.
  StridedArray rows;     ///< (rows, columns)
  Reduction reduction;
};

/// A program's call. The axes after the first are merged wherever both arrays allow.
struct RowScatter {
  explicit RowScatter(const Program& program);

  StridedArray indices;  ///< (rows), of any integer dtype.
  StridedArray source;   ///< (rows, columns...)
  StridedArray table;    ///< (entries, columns...), of the same dtype.
  IndexRule rule;
  bool distinct;
};

namespace evaluator {
struct Routines;
Candidate scatter_add_candidate(const Program& program, const Routines& routines);
Candidate scatter_candidate(const Program& program);
}  // namespace evaluator
namespace emitter {
Candidate scatter_add_candidate(const Program& program, const Machine& machine);
Candidate scatter_candidate(const Program& program);
}  // namespace emitter

}  // namespace tilery::detail
