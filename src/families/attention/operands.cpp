// How the operands of attention travel as a call's list. Its attributes are `causal`, and then the
// window, a bit for each operand that is there, and the score function. A call that has at most the
// key lengths has just the first, as the keys of users' tuning files expect.
#include <algorithm>

#include "families/attention/attention.hpp"

namespace tilery::detail {
namespace {

constexpr std::int64_t plain_operands = 0b1111;
constexpr std::int64_t with_lengths = 0b11111;

/// Calls take(member) for each operand that the call has.
template <class Operands>
void unpack(Operands& x, const Attributes& attributes, bool has_more, const auto& take) {
  const bool plain = attributes.size() == 1;
  x.causal = attributes[0] != 0;
  x.window = plain ? 0 : attributes[1];
  if (!plain) x.function = ScoreFunction(std::span(attributes).subspan(3));
  std::int64_t given = !plain ? attributes[2] : has_more ? with_lengths : plain_operands;
  Operands::for_each(x, [&](auto& member) {
    if ((given & 1) != 0) take(member);
    given >>= 1;
  });
}

}  // namespace

namespace graph {

AttentionTerms::AttentionTerms(std::span<const Term> operands, const Attributes& attributes) {
  auto next = operands.begin();
  unpack(*this, attributes, operands.size() > 4, [&](Term& member) { member = *next++; });
  captures.assign(next, operands.end());
}

std::vector<Term> AttentionTerms::operands() const {
  std::vector<Term> list;
  for_each(*this, [&](const Term& member) {
    if (member) list.push_back(member);
  });
  list.insert(list.end(), captures.begin(), captures.end());
  return list;
}

Attributes AttentionTerms::attributes() const {
  std::int64_t given = 0;
  int place = 0;
  for_each(*this, [&](const Term& member) { given |= std::int64_t{member ? 1 : 0} << place++; });
  if (window == 0 && given <= with_lengths && !function) return {causal ? 1 : 0};
  Attributes all = {causal ? 1 : 0, window, given};
  function.append_to(all);
  return all;
}

Dims AttentionTerms::scores_shape() const {
  const Dims& shape = queries->shape;
  return {shape[0], shape[1], shape[2], keys->shape[2] * (page_table ? page_table->shape[1] : 1)};
}

}  // namespace graph

StridedArray spread_to(StridedArray array, const Dims& shape) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (array.shape[axis] == 1 && shape[axis] != 1) array.strides[axis] = 0;
  }
  array.shape = shape;
  return array;
}

Attention::Attention(const Program& program) {
  const Call& call = program.call.value();
  auto array = call.operands.begin();
  auto number = call.scalars.begin();
  unpack(*this, call.attributes, call.operands.size() > 3, [&]<class T>(std::optional<T>& member) {
    if constexpr (std::is_same_v<T, int>) {
      member = *number++;
    } else {
      member = *array++;
    }
  });
  std::ranges::copy(call.results, results.begin());
  steps = function.region({array, call.operands.end()}, {number, call.scalars.end()});
  for (StridedArray& x : steps.inputs) x = spread_to(x, scores_shape());
}

}  // namespace tilery::detail
