#include "gradient/cotangents.hpp"

#include <algorithm>
#include <array>

#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

Term zeros_beside(const Term& x, int axis, std::int64_t extent) {
  Dims shape = x->shape;
  shape[axis] = extent;
  return zeros(shape, x->type);
}

/// Puts step - 1 zeros between neighbours.
Term spaced(const Term& x, int axis, std::int64_t step) {
  const Term column = reshape(x, with_new_axis(x->shape, axis + 1));
  const std::array parts = {column, zeros_beside(column, axis + 1, step - 1)};
  Dims shape = x->shape;
  shape[axis] *= step;
  return slice(reshape(concat(parts, axis + 1), shape), axis, 0, shape[axis] - step + 1, 1);
}

}  // namespace

Term zeros(const Dims& shape, DType type) { return broadcast(constant(0, type), shape); }

Term reversed(const Term& x, int axis) { return slice(x, axis, -1, -x->shape[axis] - 1, -1); }

Dims with_new_axis(const Dims& shape, int axis) {
  Dims result = std::span(shape.begin(), axis);
  result.push_back(1);
  for (; axis < shape.size(); ++axis) result.push_back(shape[axis]);
  return result;
}

void Cotangents::add(const Term& cotangent) { whole_ = whole_ ? whole_ + cotangent : cotangent; }

void Cotangents::add_through(const Term& view, const Term& g) {
  const Dims& source = view->operands[0]->shape;
  if (element_count(view->shape) == 0) return add(zeros(source, g->type));

  // Sum over what was broadcast, and put the other axes in the source's order.
  const std::vector<IndexMap::Move>& moves = view->map.moves;
  Dims repeated;
  Dims order;
  Dims extents = Dims::filled(source.size(), 1);
  Dims steps = extents;
  for (int axis = 0; axis < view->shape.size(); ++axis) {
    order.push_back(axis);
    if (moves[axis].moves()) {
      extents[moves[axis].axis] = view->shape[axis];
      steps[moves[axis].axis] = moves[axis].step;
    } else {
      repeated.push_back(axis);
    }
  }
  std::ranges::stable_sort(order, {}, [&](std::int64_t axis) { return moves[axis].axis; });
  Term cotangent = reshape(permute(reduce(Reduction::sum, g, repeated), order), extents);

  Part last{.axis = -1, .term = {}};
  for (int axis = 0; axis < source.size(); ++axis) {
    std::int64_t start = view->map.origin[axis];
    if (steps[axis] < 0) {
      cotangent = reversed(cotangent, axis);
      start += (extents[axis] - 1) * steps[axis];
    }
    if (std::abs(steps[axis]) > 1) cotangent = spaced(cotangent, axis, std::abs(steps[axis]));
    if (cotangent->shape[axis] == source[axis]) continue;
    if (last.axis >= 0) {
      cotangent = padded(std::array{Part{last.axis, last.start, cotangent}}, source[last.axis]);
    }
    last = {axis, start, {}};
  }
  if (last.axis < 0) return add(cotangent);
  parts_.push_back({last.axis, last.start, cotangent});
}

/// The parts are on one axis, in order, and do not overlap.
Term Cotangents::padded(std::span<const Part> parts, std::int64_t extent) {
  const int axis = parts[0].axis;
  std::vector<Term> row;
  std::int64_t end = 0;
  for (const Part& part : parts) {
    row.insert(row.end(), {zeros_beside(part.term, axis, part.start - end), part.term});
    end = part.start + part.term->shape[axis];
  }
  row.push_back(zeros_beside(parts[0].term, axis, extent - end));
  return concat(row, axis);
}

Term Cotangents::total(const Dims& shape) const {
  std::vector<Part> parts = parts_;
  std::ranges::stable_sort(parts, {}, [](const Part& x) { return std::pair(x.axis, x.start); });
  Cotangents sum;
  sum.whole_ = whole_;
  std::vector<Part> run;
  const auto flush = [&] {
    if (!run.empty()) sum.add(padded(run, shape[run[0].axis]));
    run.clear();
  };
  for (const Part& part : parts) {
    if (!run.empty()) {
      Part& last = run.back();
      if (last.start == part.start && last.term->shape == part.term->shape) {
        last.term = last.term + part.term;
        continue;
      }
      if (last.axis != part.axis || last.start + last.term->shape[last.axis] > part.start) flush();
    }
    run.push_back(part);
  }
  flush();
  return sum.whole_;
}

}  // namespace tilery::detail::graph
