// Lists the parts of a program.
#include "plan/program.hpp"

namespace tilery::detail {
namespace {

std::vector<Factor> factors(const Matmul& x) { return {x.left, x.right}; }
std::vector<Factor> factors(const Convolution& x) { return {x.image, x.filters}; }
std::vector<Factor> factors(const Attention& x) {
  if (x.key_lengths) return {x.queries, x.keys, x.values, *x.key_lengths};
  return {x.queries, x.keys, x.values};
}
std::vector<Factor> factors(const ScatterAdd& x) { return {x.indices, x.rows}; }

Dims options(const Matmul& x) { return {x.tf32 ? 1 : 0}; }
Dims options(const Convolution& x) {
  return {x.stride[0],   x.stride[1],   x.padding[0],  x.padding[1],
          x.dilation[0], x.dilation[1], x.tf32 ? 1 : 0};
}
Dims options(const Attention& x) { return {x.causal ? 1 : 0}; }
Dims options(const ScatterAdd& /*x*/) { return {}; }

}  // namespace

std::vector<const Operand*> operands_of(const Program& program) {
  std::vector<const Operand*> operands;
  for (const Operand& input : program.inputs) operands.push_back(&input);
  for (const Output& output : program.outputs) operands.push_back(&output.operand);
  return operands;
}

std::vector<Factor> factors_of(const Program& program) {
  if (!program.contraction) return {};
  return std::visit([](const auto& each) { return factors(each); }, *program.contraction);
}

Dims options_of(const Program& program) {
  if (!program.contraction) return {};
  Dims listed = std::visit([](const auto& each) { return options(each); }, *program.contraction);
  listed.push_back(static_cast<std::int64_t>(program.contraction->index()));
  return listed;
}

}  // namespace tilery::detail
