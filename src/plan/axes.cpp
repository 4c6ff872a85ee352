// Sorts and merges a program's axes.
#include "plan/axes.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/memory_order.hpp"

namespace tilery::detail {
namespace {

/// Those with the most say in the order come first. A pointwise kernel walks as its output lies,
/// and any other as its largest input does.
std::vector<StridedArray*> arrays_by_weight(Program& program, bool pointwise) {
  std::vector<StridedArray*> arrays;
  for (StridedArray& input : program.inputs) arrays.push_back(&input);
  std::ranges::stable_sort(arrays, {}, [](const StridedArray* x) {
    return x->buffer == no_memory ? 0 : -element_count(x->distinct().shape);
  });
  auto place =
      pointwise ? arrays.begin() : std::ranges::find(arrays, no_memory, &StridedArray::buffer);
  for (Output& output : program.outputs) place = arrays.insert(place, &output.array) + 1;
  return arrays;
}

}  // namespace

void arrange_axes(Program& program, std::bitset<max_rank> reduced, bool ordered) {
  const std::vector<StridedArray*> arrays = arrays_by_weight(program, reduced.none());
  const Dims extents = std::exchange(program.shape, {});
  std::vector<Dims> strides;
  for (StridedArray* array : arrays) strides.push_back(std::exchange(array->strides, {}));

  Dims& shape = program.shape;
  program.parallel_rank = 0;
  const auto append = [&](int axis) {
    const int last = shape.size() - 1;
    bool merges = last >= program.parallel_rank;
    for (std::size_t i = 0; merges && i < arrays.size(); ++i) {
      merges = arrays[i]->strides[last] == strides[i][axis] * extents[axis];
    }
    merges ? void(shape[last] *= extents[axis]) : shape.push_back(extents[axis]);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (!merges) arrays[i]->strides.push_back(0);
      arrays[i]->strides[shape.size() - 1] = strides[i][axis];
    }
  };
  const Dims order = memory_order(extents, strides);
  for (const std::int64_t axis : order) {
    if (!reduced[axis] && extents[static_cast<int>(axis)] != 1) append(static_cast<int>(axis));
  }
  program.parallel_rank = shape.size();
  for (int place = 0; place < extents.size(); ++place) {
    const int axis = ordered ? place : static_cast<int>(order[place]);
    if (reduced[axis]) append(axis);
  }
  for (StridedArray* array : arrays) array->shape = shape;
}

ResultAxes::ResultAxes(Program& program, const IndexMap& map, std::span<const Dims> others,
                       const std::function<bool(int, int)>& may_merge)
    : program_(program), array_count_(arrays_of(program).size() + others.size()) {
  std::vector<int> order(program.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](int axis) { return std::pair(map.moves[axis].axis, -map.moves[axis].step); });
  for (const int axis : order) {
    ResultAxis next{map.moves[axis].axis, program.shape[axis]};
    for (const StridedArray* array : arrays_of(program))
      next.strides.push_back(array->strides[axis]);
    for (const Dims& strides : others) next.strides.push_back(map.strides(strides)[axis]);
    const auto continues = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * next.extent;
    };
    if (!axes.empty() && may_merge(axes.back().along, next.along) &&
        std::ranges::equal(axes.back().strides, next.strides, continues)) {
      next.extent *= axes.back().extent;
      axes.pop_back();
    }
    axes.push_back(std::move(next));
  }
}

ResultAxis ResultAxes::take_last(int along) {
  const auto last = std::ranges::find(axes.rbegin(), axes.rend(), along, &ResultAxis::along);
  if (last == axes.rend()) return {along, 1, std::vector<std::int64_t>(array_count_)};
  ResultAxis taken = std::move(*last);
  axes.erase(std::prev(last.base()));
  return taken;
}

void ResultAxes::adopt(std::span<const ResultAxis> chosen) {
  program_.shape = {};
  for (const ResultAxis& axis : chosen) program_.shape.push_back(axis.extent);
  program_.parallel_rank = program_.shape.size();
  std::size_t index = 0;
  for (StridedArray* array : arrays_of(program_)) {
    array->shape = program_.shape;
    array->strides = {};
    for (const ResultAxis& axis : chosen) array->strides.push_back(axis.strides[index]);
    ++index;
  }
}

bool ResultAxes::keep_whole(const Dims& order) {
  std::vector<ResultAxis> chosen;
  for (const std::int64_t along : order) chosen.push_back(take_last(static_cast<int>(along)));
  adopt(chosen);
  return axes.empty();
}

}  // namespace tilery::detail
