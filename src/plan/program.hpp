// Program: one kernel's work, as the planner hands it to either back end.
//
// A program runs over a box of indices whose axes come in two groups. The `swept` axes are those
// that its reductions and scans run along; each index of the `kept` axes is one "row". A pointwise
// program has no swept axis. Softmax over the last axis of a contiguous (8, 16, 1024) is:
//
//   kept (128)  swept (1024)      0 load input 0     3 exp 2          6 div 5, 4   (per row)
//   input 0 strides (1024; 1)     1 max 0  (per row) 4 sum 3 (per row) 7 mul 3, 6
//   output 0 = step 7             2 sub 0, 1         5 constant 1
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tilery/dtype.hpp>

#include "graph/primitive.hpp"
#include "plan/contraction.hpp"

namespace tilery::detail {

/// A number known to the host: `real` for float32 and float64 steps, `integer` for the others.
union Number {
  double real;
  std::int64_t integer;
};

/// Memory that a program reads or writes. Offsets and strides count elements, and may be negative.
struct Operand {
  DType dtype = DType::float32;
  int buffer = 0;                   ///< Index into Bindings::buffers.
  std::int64_t offset = 0;          ///< From the buffer's pointer to the element at index zero.
  int alignment = 1;                ///< Bytes, 16 at most, that divide that element's address.
  std::vector<std::int64_t> kept;   ///< A stride for each kept axis; 0 broadcasts.
  std::vector<std::int64_t> swept;  ///< Likewise. All 0 for an output that has one value a row.
};

struct Step {
  enum class Kind : std::uint8_t {
    load,       ///< inputs[slot], widened to `type`. Any nonzero byte of a bool is 1.
    scalar,     ///< Bindings::scalars[slot], which may change from call to call.
    constant,   ///< `constant`, which compiled code may contain: never an extent or a user's value.
    length,     ///< The number of elements in a row.
    position,   ///< The int64 row-major position in the row, as the arg reductions count it.
    pointwise,  ///< `pointwise` of args.
    cast,       ///< args[0] converted to `through`, then widened to `type`.
    reduce,     ///< `reduction` of args[0] over the row.
    scan,       ///< Inclusive `reduction` of args[0] along the row.
    lookup,     ///< inputs[slot] moved by int64 args[0] times `stride`; 0 outside [0, `extent`).
    product,    ///< The element of the program's contraction.
  };

  Kind kind = Kind::load;
  DType type = DType::float32;             ///< A compute type: float32, float64, int32 or int64.
  std::array<int, 3> args = {-1, -1, -1};  ///< Earlier steps.
  int slot = 0;
  Pointwise pointwise = Pointwise::add;
  Reduction reduction = Reduction::sum;
  DType through = DType::float32;
  Number constant = {};
  std::int64_t extent = 0;
  std::int64_t stride = 0;
};

struct Output {
  Operand operand;
  int step = 0;  ///< Converted to the operand's dtype as a cast would.
  /// The step's values are added over all rows, and the kept strides are 0. Only for a GPU, a float
  /// step, and a program with a reduce, a kept axis and rows of at most `longest_summed_row`.
  bool summed = false;
};

inline constexpr std::int64_t longest_summed_row = 16384;

/// The planner guarantees that:
/// - every extent is 2 or more, so either group may be empty and nothing is run for no elements;
/// - each group has its fastest axis last, with neighbours merged wherever all operands allow, but
///   swept axes keep their logical order when a position, an arg reduction or a scan depends on it;
/// - `swept` is empty exactly when there is no reduce, scan or position step;
/// - a program with a scan has exactly one, and no reduce;
/// - every step leads to an output;
/// - an output overlaps no other operand, except that in a pointwise program it may be exactly an
///   input.
///
/// With a contraction, `kept` is its box, where an extent may be 1, and `swept` is empty. Step 0 is
/// then the only product, there is no lookup, and no output is a factor.
struct Program {
  std::string name;  ///< A C identifier, for profilers.
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> swept;
  std::vector<Operand> inputs;
  std::vector<Step> steps;
  std::vector<Output> outputs;
  std::optional<Contraction> contraction = {};
};

/// Inputs, then outputs.
std::vector<const Operand*> operands_of(const Program& program);

/// The arrays that its contraction reads, if it has one.
std::vector<Factor> factors_of(const Program& program);

/// Its contraction's kind and all that is no factor, as numbers that tell programs apart.
/// They are in the keys of tuning files, so their order must not change.
Dims options_of(const Program& program);

}  // namespace tilery::detail
