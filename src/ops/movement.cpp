// Copying, joining and padding.
#include <array>
#include <limits>

#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operator.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

Term join_arrays(OperatorCall& call) {
  const std::size_t count = call.terms.size() - 1;
  return concat({call.terms.data(), count}, call.axis(count));
}

std::int64_t integer(const OperatorCall& call, std::size_t index, std::int64_t absent = 0) {
  return std::holds_alternative<Fixed>(call.arguments[index]) ? call.fixed(index).integer()
                                                              : absent;
}

/// As in PyTorch, the widths come in pairs, and the first pair is for the last axis.
Term padded(OperatorCall& call) {
  const Dims& widths = *std::get<const Dims*>(call.arguments[1]);
  Term x = call[0];
  if (widths.size() % 2 != 0 || widths.size() > 2 * x->shape.size()) {
    throw_error(Error::Kind::value, "widths must have a pair for each of the last axes of ",
                x->shape, ", got ", widths);
  }
  if (!call[2]->shape.empty())
    throw_error(Error::Kind::value, "value must have rank 0, got ", call[2]->shape);
  for (int pair = 0; 2 * pair < widths.size(); ++pair) {
    x = pad(x, x->shape.size() - 1 - pair, widths[2 * pair], widths[(2 * pair) + 1],
            call.stored(2));
  }
  return x;
}

Term rolled(OperatorCall& call) {
  const Term& x = call[0];
  const int axis = call.axis(2);
  if (x->shape.empty() || x->shape[axis] == 0) return x;
  const std::int64_t extent = x->shape[axis];
  const std::int64_t cut = (extent - (integer(call, 1) % extent)) % extent;
  return concat(std::array{slice(x, axis, cut, extent, 1), slice(x, axis, 0, cut, 1)}, axis);
}

Term slice_scatter(OperatorCall& call) {
  constexpr std::int64_t far = std::numeric_limits<std::int64_t>::max();
  const int axis = call.axis(2);
  const std::int64_t step = integer(call, 5);
  const std::int64_t start = integer(call, 3, step < 0 ? far : 0);
  const std::int64_t stop = integer(call, 4, step < 0 ? -far : far);
  const Term source = broadcast(call.stored(1), slice(call[0], axis, start, stop, step)->shape);
  return with_slice(call[0], source, axis, start, stop, step, "slice_scatter");
}

Term positions_in(OperatorCall& call) {
  const Dims& shape = call[0]->shape;
  const int axis = call.axis(1);
  return shape.empty() ? constant(0, DType::int64) : broadcast(positions_along(shape, axis), shape);
}

}  // namespace

Rows movement_rows() {
  return {
      {"copy",
       {{"x"}},
       typing::general,
       "clone",
       0,
       "A compact copy, or with out, x broadcast and converted into any view.",
       [](OperatorCall& call) { return call[0]; },
       true},
      {"concat",
       {{"arrays", Role::arrays}, {"axis", Role::axis}},
       typing::general,
       "cat",
       0,
       "The arrays end to end along the axis.",
       join_arrays},
      {"pad",
       {{"x"}, {"widths", Role::axes}, {"value", Role::filler, "0", true}},
       typing::general,
       "nn.functional.pad",
       0,
       "x with value around it. Each pair of widths is for one axis, the last first. A negative "
       "one cuts.",
       padded},
      {"roll",
       {{"x"}, {"shift", Role::axis}, {"axis", Role::axis, "-1"}},
       typing::general,
       "roll",
       0,
       "Moves each element shift places along the axis, and those that leave one end to the other.",
       rolled},
      {"unfold",
       {{"x"}, {"size", Role::axis}, {"step", Role::axis, "1"}, {"axis", Role::axis, "-1"}},
       typing::general,
       "Tensor.unfold",
       0,
       "Windows of size elements along the axis, step apart. A new last axis runs along each.",
       [](OperatorCall& call) {
         return windows(call[0], call.axis(3), integer(call, 1), integer(call, 2));
       }},
      {"slice_scatter",
       {{"x"},
        {"source", Role::filler, "", true},
        {"axis", Role::axis, "0"},
        {"start", Role::axis, "None"},
        {"stop", Role::axis, "None"},
        {"step", Role::axis, "1"}},
       typing::general,
       "slice_scatter",
       0,
       "x with source in the place of a slice. With out=x, only that slice is written.",
       slice_scatter},
      {"positions",
       {{"x"}, {"axis", Role::axis}},
       typing::indexing,
       "",
       0,
       "Each element's position along the axis. Only x's shape is read.",
       positions_in},
  };
}

}  // namespace tilery::detail::graph
