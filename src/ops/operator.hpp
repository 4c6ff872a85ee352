// One row of the operator table: a signature, a rule for dtypes, and a small graph.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/function.hpp"
#include "graph/node.hpp"
#include "graph/random.hpp"
#include "runtime/bad_index.hpp"

namespace tilery::detail {

struct Parameter {
  enum class Role : std::uint8_t {
    // These are promoted together, and reach the graph in the common compute type.
    array,
    arrays,   ///< One or more. Only a first parameter.
    operand,  ///< An array or a number.
    // These reach it in that compute type, and have no say in it.
    follower,  ///< An array.
    filler,    ///< An array or a number.
    number,
    // These keep types of their own.
    own,      ///< An array of any dtype: see OperatorCall::dtype_of.
    mask,     ///< A bool array.
    indices,  ///< An integer array, as int64.
    seed,     ///< An integer, or an array of one, as int64. The index "offset" comes next.
    index,    ///< An integer, as int64.
    // These decide which graph it is.
    axes,
    pair,  ///< One integer, or one for each spatial axis.
    axis,  ///< Or any other single integer.
    flag,
    order,  ///< A real number.
    choice,
    dtype,
  };

  std::string_view name;
  Role role = Role::array;
  /// As Python writes it. Empty if the argument is required; only "None" lets it be absent.
  std::string_view fallback = {};
  /// A finite number must lie within the result dtype's range.
  bool bounded = false;
  /// Python draws a seed that is left out, unless this names a parameter that is given as 0.
  std::string_view needed_with = {};
  /// Python takes it by position too, though it is an option.
  bool positional = false;

  [[nodiscard]] bool is_traced() const { return role < Role::axes; }
  [[nodiscard]] bool is_list() const { return role == Role::axes || role == Role::pair; }
  [[nodiscard]] bool is_option() const { return role == Role::number || role >= Role::index; }
};

/// What an operator makes of its operands' common dtype.
struct Typing {
  enum class Takes : std::uint8_t { all, no_bool, floats, no_floats, wide_floats, integers };
  enum class Reads : std::uint8_t {
    values,
    bounds,      ///< As values, and each number is `bounded`.
    comparands,  ///< Rounded to a common float dtype, but never wrapped.
    truths,      ///< Each is 0 or 1, so they need no common dtype.
  };

  Takes takes = Takes::all;
  Reads reads = Reads::values;
  std::optional<DType> booleans = {};  ///< What they become.
  std::optional<DType> integers = {};
  std::optional<DType> result = {};  ///< If not the operands' dtype.

  [[nodiscard]] bool accepts(DType dtype) const;
};

namespace typing {
inline constexpr Typing general{};
inline constexpr Typing numeric{.takes = Typing::Takes::no_bool};
inline constexpr Typing floats{.takes = Typing::Takes::floats};
inline constexpr Typing wide_floats{.takes = Typing::Takes::wide_floats};
inline constexpr Typing bitwise{.takes = Typing::Takes::no_floats};
inline constexpr Typing integers{.takes = Typing::Takes::integers};
inline constexpr Typing floating{.booleans = DType::float32, .integers = DType::float32};
inline constexpr Typing counting{.booleans = DType::int64};
inline constexpr Typing summing{.booleans = DType::int64, .integers = DType::int64};
inline constexpr Typing selecting{.reads = Typing::Reads::bounds};
inline constexpr Typing indexing{.result = DType::int64};
inline constexpr Typing classifying{
    .booleans = DType::float32, .integers = DType::float32, .result = DType::boolean};
inline constexpr Typing comparing{.reads = Typing::Reads::comparands, .result = DType::boolean};
inline constexpr Typing logical{.reads = Typing::Reads::truths, .result = DType::boolean};
inline constexpr Typing tallying{.reads = Typing::Reads::truths, .result = DType::int64};
}  // namespace typing

/// What an operator's graph is built from. Indices are those of the arguments.
struct OperatorCall {
  [[nodiscard]] const Term& operator[](std::size_t index) const { return terms[index]; }
  [[nodiscard]] Scalar fixed(std::size_t index) const {
    return std::get<Fixed>(arguments[index]).value;
  }
  [[nodiscard]] bool has(std::size_t index) const {
    return !std::holds_alternative<std::monostate>(arguments[index]);
  }
  /// A list with `count` entries, or one entry that stands for them all. Each is `least` or more.
  [[nodiscard]] Dims sizes(std::size_t index, int count, std::int64_t least) const;
  /// Of a traced argument, as it was given.
  [[nodiscard]] DType dtype_of(std::size_t index) const;
  /// From the seed at `index` and the offset after it.
  [[nodiscard]] graph::RandomStream random_stream(std::size_t index) const;
  /// The argument, rounded as it would be by being written into the result.
  [[nodiscard]] Term stored(std::size_t index) const;
  /// Checked against the rank of the first argument.
  [[nodiscard]] int axis(std::size_t index) const;
  /// The position of the text in `choices`.
  [[nodiscard]] int choice(std::size_t index,
                           std::initializer_list<std::string_view> choices) const;
  /// The argument as it was given, if it is a number and no array.
  [[nodiscard]] Term number(std::size_t index) const;

  /// Adds a result after the one that the graph returns. It is rounded to `own`.
  void also(const Term& result, DType own) { more_results.emplace_back(result, own); }

  /// `check` sees the value of `subject`, which has rank 0, before anything is written. One that
  /// has to be computed is checked only on a CPU, where that needs no waiting.
  void require(const Term& subject, NumberCheck check);
  /// Requires each of `indices` to lie in [0, extent), or from -extent if they count from the end.
  /// A CPU checks that before it starts. On a GPU, the graph must hand the rule to a kernel.
  IndexRule require_within(const Term& indices, std::string_view parameter, std::int64_t extent,
                           bool counts_from_end = false);

  std::string_view name;
  std::span<const Parameter> parameters;
  std::span<const Argument> arguments;
  std::vector<Term> terms = {};  ///< Empty for one that is absent or is not traced.
  DType dtype = DType::boolean;  ///< Of the result, unless the typing or the graph says otherwise.
  std::vector<Term> subjects = {};
  std::vector<NumberCheck> checks = {};
  std::vector<std::pair<Term, DType>> more_results = {};
  Shortcut shortcut = {};  ///< Only for an operator of one result.
};

/// An operator whose name starts with an underscore serves the ATen table, and is not public.
struct OperatorRow {
  std::string_view name;
  std::vector<Parameter> parameters;
  Typing typing;
  std::string_view torch;  ///< The function under `torch.` that it matches, if there is one.
  int flops = 0;           ///< For each element of the largest operand; exp and the like count 1.
  ///< In the matrix family, for each term of its sums.
  std::string_view summary;
  Term (*graph)(OperatorCall& call) = nullptr;
  bool fills_out = false;
  /// For signatures: how many results it has, or 0 if that depends on a flag.
  int results = 1;
};

/// The row of an operator whose graph calls OperatorCall::also.
inline OperatorRow with_results(int count, OperatorRow row) {
  row.results = count;
  return row;
}

class Operator final : public Function {
 public:
  Operator(OperatorRow definition, std::string_view family_name)
      : Function(std::string(definition.name)), row(std::move(definition)), family(family_name) {}

  [[nodiscard]] std::vector<Expr> trace(std::span<const Argument> arguments) const override;
  [[nodiscard]] std::string argument_name(std::size_t index, std::size_t count) const override;
  [[nodiscard]] bool is_option(std::size_t index, std::size_t count) const override {
    return parameter(index, count).is_option();
  }
  [[nodiscard]] bool fills_out() const override { return row.fills_out; }
  /// The one that argument `index` of `count` is for.
  [[nodiscard]] const Parameter& parameter(std::size_t index, std::size_t count) const;

  OperatorRow row;
  std::string_view family;
};

/// "(x, weight, eps)", say.
std::string signature_of(const Operator& definition);

/// Operators live as long as the process.
inline std::shared_ptr<const Function> unowned(const Operator& definition) {
  return {std::shared_ptr<void>(), &definition};
}

/// Every operator, family by family.
std::span<const Operator* const> operator_table();

namespace graph {
using Role = Parameter::Role;
using Rows = std::vector<OperatorRow>;

inline constexpr Parameter seed_parameter{"seed", Role::seed, "None"};
inline constexpr Parameter offset_parameter{"offset", Role::index, "0"};

Rows pointwise_rows();
Rows activation_rows();
Rows reduction_rows();
Rows normalization_rows();
Rows movement_rows();
Rows indexing_rows();
Rows accumulation_rows();
Rows channel_norm_rows();
Rows pooling_rows();
Rows resampling_rows();
Rows sorting_rows();
Rows random_rows();
Rows sampling_rows();
Rows matrix_rows();
Rows quantized_rows();
Rows convolution_rows();
Rows attention_rows();
}  // namespace graph

}  // namespace tilery::detail
