#include "cuda/extra_axis.hpp"

#include <utility>

namespace tilery::detail::emitter {
namespace {

Dims followed_by(Dims numbers, std::int64_t last) {
  numbers.push_back(last);
  return numbers;
}

}  // namespace

ExtraAxis::ExtraAxis(const Program& original, std::int64_t length)
    : ProgramBuilder(original.name, followed_by(original.shape, length)),
      original_(original),
      length_(length) {}

Program ExtraAxis::with_epilogue(int result) && {
  const auto broadcast = [](StridedArray array) {
    array.strides.push_back(0);
    return array;
  };
  const std::vector<int> steps =
      splice(original_, [&](int step) { return step == 0 ? result : -1; }, broadcast);
  for (const Output& output : original_.outputs) store(broadcast(output.array), steps[output.step]);
  const unsigned reduced = length_ > 1 ? 1U << original_.shape.size() : 0U;
  return std::move(*this).finish(reduced);
}

}  // namespace tilery::detail::emitter
