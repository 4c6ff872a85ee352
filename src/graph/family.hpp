// Family: a kind of heavy kernel. A `call` node points to one, and that is all that the graph, the
// gradients, the planner and the executor know of it. Each lives in a folder of src/families.
//
// A call reads its operands from memory, each in the dtype of its `storage`, but for a number,
// which it takes as it is. Result 0 goes on into the call's epilogue, a region of pointwise steps.
// Any other result is written straight to memory.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/node.hpp"
#include "graph/strided_array.hpp"

namespace tilery::detail {

// These belong to later layers, which a family's folder may use and this header may not.
struct Candidate;
struct Program;
struct TrialData;
namespace evaluator {
struct InstructionSet;
}
namespace emitter {
struct Machine;
}

class Family {
 public:
  struct Result {
    Dims shape;
    DType storage = DType::float32;  ///< A compute type, unless the kernel itself rounds.
  };

  struct Traits {
    /// If not, result 0 too is written straight to memory, in its `storage`.
    bool takes_epilogue = true;
    /// Result 0 starts as a copy of operand 0, which the kernel changes in place and is not given
    /// in any other way. Such a family takes no epilogue.
    bool updates_operand = false;
  };

  Family(std::string name, Traits kind) : traits(kind), name_(std::move(name)) {}
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  virtual ~Family() = default;

  [[nodiscard]] const std::string& name() const { return name_; }

  // What a call means.

  /// The operands are known to match: the operator that builds a call has checked them.
  [[nodiscard]] virtual std::vector<Result> results(std::span<const Term> operands,
                                                    const Attributes& attributes) const = 0;
  /// The same results from primitives and other families, or none if that cannot be done.
  [[nodiscard]] virtual std::vector<Term> decompose(std::span<const Term> /*operands*/,
                                                    const Attributes& /*attributes*/) const {
    return {};
  }
  /// If not, the decomposition takes the call's place.
  [[nodiscard]] virtual bool has_kernel(std::span<const Term> /*operands*/,
                                        const Attributes& /*attributes*/) const {
    return true;
  }
  /// The cotangent of each operand, given that of each result. On either side an empty term is one
  /// that nothing reaches. If there is no list at all, the decomposition is differentiated.
  [[nodiscard]] virtual std::vector<Term> vjp(const Term& /*call*/,
                                              std::span<const Term> /*cotangents*/) const {
    return {};
  }

  // How its arrays should lie.

  /// Those that PyTorch would give result 0, whose first operand is `first`.
  [[nodiscard]] virtual Dims result_strides(const Dims& shape,
                                            const StridedArray& /*first*/) const {
    return row_major_strides(shape);
  }
  /// The operand that a later result should lie like, as result 0 does like the first, or else -1.
  [[nodiscard]] virtual int operand_like(int /*result*/) const { return -1; }
  /// Whether its kernels are as fast if result 0 lies like this instead.
  [[nodiscard]] virtual bool writes_well(const StridedArray& /*result*/) const { return false; }
  /// Other strides for an operand, if its kernels would read it much faster with them.
  [[nodiscard]] virtual std::optional<Dims> better_strides(
      std::span<const StridedArray> /*operands*/, std::size_t /*index*/) const {
    return {};
  }
  /// Gives a program the shape that the kernels below are promised, and says whether its steps can
  /// be their epilogue. On entry `map` takes the program's axes one to one and forwards onto those
  /// of result 0. If there is no answer, the shape is that result's own and there is no epilogue.
  [[nodiscard]] virtual std::optional<bool> arrange(Program& /*program*/,
                                                    const IndexMap& /*map*/) const {
    return {};
  }

  // Its kernels. Each list is never empty, and has the best guess first.

  [[nodiscard]] virtual std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const = 0;
  [[nodiscard]] virtual std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const = 0;

  /// Stands for the family in the keys of users' tuning files, and so must never change.
  [[nodiscard]] virtual std::string tuning_tag() const { return name_; }
  /// Says what random data would not do for timing the candidates against each other.
  virtual void prepare_trial(const Program& /*program*/, TrialData& /*data*/) const {}

  const Traits traits;

 private:
  std::string name_;
};

namespace graph {

/// The results of a call. `family` outlives every graph that holds them.
std::vector<Term> call(const Family& family, std::vector<Term> operands,
                       Attributes attributes = {});

/// Result 0 of a call that sums products. If an operand is empty it is zeros, so no kernel meets a
/// sum of nothing.
Term sum_of_products(const Family& family, std::vector<Term> operands, Attributes attributes = {});

/// Result `index` of a call node.
Term result_of(const Term& call, int index);

/// As `cast`, but under any views, so that all the views of one value share its rounded copy.
Term as_operand(const Term& x, DType dtype);

}  // namespace graph
}  // namespace tilery::detail
