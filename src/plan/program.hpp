// Program: one stage's work, as the planner hands it to either back end.
//
// A program runs over a box of indices. Its reductions and scans run along the last axes, the
// `reduced` ones, and each index of the `parallel` axes before them is one "row". A pointwise
// program has no reduced axis. Softmax over the last axis of a contiguous (8, 16, 1024) is:
//
//   shape (128, 1024), 1 parallel    0 load input 0      3 exp 2            6 div 5, 4 (per row)
//   input 0 strides (1024, 1)        1 max 0 (per row)   4 sum 3 (per row)  7 mul 3, 6
//   output 0 = step 7                2 sub 0, 1          5 constant 1
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/node.hpp"
#include "graph/strided_array.hpp"
#include "plan/number.hpp"

namespace tilery::detail {

struct Step {
  enum class Kind : std::uint8_t {
    load,  ///< inputs[slot], widened to `type`. Any nonzero byte of a bool is 1.
    /// Likewise where the offset in the buffer lies in `range`. Elsewhere nothing is read, and the
    /// value is arbitrary: a `select` on some coordinate discards it.
    bounded_load,
    coordinate,  ///< inputs[slot], which has `no_memory`: an affine function of the box's indices.
    lookup,      ///< inputs[slot] moved by int64 args[0] times `stride`. An index outside `range`
                 ///< gives NaN, or 0 for integers.
    scalar,      ///< Bindings::scalars[slot], which may change from call to call.
    constant,   ///< `constant`, which compiled code may contain: never an extent or a user's value.
    length,     ///< The number of elements in a row.
    position,   ///< The int64 row-major position in the row, as the arg reductions count it.
    pointwise,  ///< `pointwise` of args.
    cast,       ///< args[0] converted to `through`, then widened to `type`.
    bitcast,    ///< args[0] converted to `from`, read as a `through`, then widened to `type`.
    check,      ///< args[0]. Outside `range`, a GPU reports it under the IndexRule label `slot`.
    reduce,     ///< `reduction` of args[0] over the row.
    scan,       ///< Inclusive `reduction` of args[0] along the row.
    result,     ///< The element of result 0 of the program's call.
  };

  [[nodiscard]] bool has_input() const { return kind <= Kind::lookup; }

  Kind kind = Kind::load;
  DType type = DType::float32;             ///< A compute type.
  std::array<int, 3> args = {-1, -1, -1};  ///< Earlier steps.
  int slot = 0;
  Pointwise pointwise = Pointwise::add;
  Reduction reduction = Reduction::sum;
  DType from = DType::float32;
  DType through = DType::float32;
  Number constant = {};
  Reach range = {};
  std::int64_t stride = 0;
};

struct Output {
  StridedArray array;  ///< Its reduced strides are all 0 if it has one value a row.
  int step = 0;        ///< Converted to the array's dtype as a cast would.
  /// The step's values are added over all rows, and the parallel strides are 0. Only for a GPU, a
  /// float step, and a program with a reduce and several rows of at most `longest_summed_row`.
  bool summed = false;
};

inline constexpr std::int64_t longest_summed_row = 16384;

/// Steps, with the arrays that they read and write. A back end makes functors or a script of them,
/// for a schedule of its own or for the kernel of a family.
struct Region {
  std::vector<StridedArray> inputs = {};
  std::vector<Step> steps = {};
  std::vector<Output> outputs = {};
};

/// A family's kernel, on arrays of shapes of their own.
struct Call {
  const Family* family = nullptr;
  Attributes attributes = {};
  std::vector<StridedArray> operands = {};
  std::vector<int> scalars = {};  ///< The slots of those operands that are numbers.
  /// Where results 1, 2 and so on go. One that nothing reads is absent, or past the end.
  std::vector<std::optional<StridedArray>> results = {};
};

/// The planner guarantees that:
/// - every input and output has the program's shape;
/// - every extent is 2 or more, so either group may be empty and nothing is run for no elements;
/// - each group has its fastest axis last, with neighbours merged wherever all arrays allow, but
///   reduced axes keep their order when a position, an arg reduction or a scan depends on it;
/// - there is no reduced axis exactly when there is no reduce, scan or position step;
/// - a program with a scan has exactly one, and no reduce;
/// - every step leads to an output;
/// - an output overlaps no other array, except that in a pointwise program it may be exactly an
///   input.
///
/// With a call, the region is its epilogue, and its family has arranged the shape, in which an
/// extent may be 1. Step 0 is then the result, and the only steps that have inputs are plain loads.
struct Program : Region {
  std::string name = {};  ///< Of the function, for messages and as the key of tuning results.
  Dims shape = {};
  int parallel_rank = 0;
  std::optional<Call> call = {};

  [[nodiscard]] bool is_pointwise() const { return parallel_rank == shape.size(); }
  /// The two groups of `numbers`, which are the shape or an array's strides.
  [[nodiscard]] Dims parallel(const Dims& numbers) const {
    return std::span(numbers.begin(), parallel_rank);
  }
  [[nodiscard]] Dims reduced(const Dims& numbers) const {
    return std::span(numbers.begin() + parallel_rank, numbers.end());
  }
  [[nodiscard]] std::int64_t rows() const { return element_count(parallel(shape)); }
  [[nodiscard]] std::int64_t row_length() const { return element_count(reduced(shape)); }
  /// Whether an array has one value for all of a row.
  [[nodiscard]] bool is_per_row(const StridedArray& array) const;
  [[nodiscard]] bool has(Step::Kind kind) const;
};

/// Inputs, then outputs.
std::vector<const StridedArray*> arrays_of(const Region& region);
std::vector<StridedArray*> arrays_of(Region& region);

/// The memory that a program may touch.
struct Footprint {
  std::vector<StridedArray> reads;
  std::vector<StridedArray> writes;
  std::int64_t bytes = 0;  ///< That it has to move.
};
Footprint footprint_of(const Program& program);

/// All that a step with an input may read. For a lookup or a bounded load, that is a flat range.
StridedArray memory_read_by(const Program& program, const Step& step);

}  // namespace tilery::detail
