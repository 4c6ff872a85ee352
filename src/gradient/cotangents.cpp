#include "gradient/cotangents.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include <tilery/core/arithmetic.hpp>

#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

Term zeros_beside(const Term& x, int axis, std::int64_t extent) {
  return zeros(with_extent(x->shape, axis, extent), x->type);
}

Term lengthened(const Term& x, int axis, std::int64_t extent) {
  return pad(x, axis, 0, extent - x->shape[axis], constant(0, x->type));
}

/// With `count` axes at its end replaced by `last`.
Term regrouped(const Term& x, int count, const Dims& last) {
  Dims shape = std::span(x->shape.begin(), x->shape.end() - count);
  for (const std::int64_t extent : last) shape.push_back(extent);
  return reshape(x, shape);
}

/// Puts step - 1 zeros between neighbours.
Term spaced(const Term& x, int axis, std::int64_t step) {
  if (step == 1) return x;
  const Term groups = lengthened(reshape(x, with_new_axis(x->shape, axis + 1)), axis + 1, step);
  const std::int64_t extent = x->shape[axis] * step;
  return slice(reshape(groups, with_extent(x->shape, axis, extent)), axis, 0, extent - step + 1, 1);
}

/// From (..., windows, size) to (..., length): each window is added `step` further on than the
/// last.
Term overlap_added(const Term& x, std::int64_t step) {
  const int axis = x->shape.size() - 2;
  const std::int64_t count = x->shape[axis];
  const std::int64_t size = x->shape.back();
  const std::int64_t chunks = divide_up(size, step);
  Term sums = regrouped(lengthened(x, axis + 1, chunks * step), 1, {chunks, step});
  // Chunk c of window w belongs at w + c. Rows that are written with one pitch and read with a
  // pitch of one less slide apart in just that way, so that what remains is a sum down the columns.
  if (chunks < count) sums = permute(sums, order_moving(axis + 3, axis + 1, axis));
  const std::int64_t rows = std::min(chunks, count);
  const std::int64_t pitch = count + chunks - 1;
  if (rows > 1) {
    sums = regrouped(lengthened(sums, axis + 1, pitch + 1), 3, {rows * (pitch + 1), step});
    sums = regrouped(slice(sums, axis, 0, rows * pitch, 1), 2, {rows, pitch, step});
    sums = reduce(Reduction::sum, sums, {axis});
  }
  return slice(regrouped(sums, 3, {pitch * step}), axis, 0, ((count - 1) * step) + size, 1);
}

/// Changes the cotangent of a view, and its map, until the map moves only forwards, and with one
/// axis at most along each of the source's.
void separate(Term& g, IndexMap& map) {
  std::vector<IndexMap::Move>& moves = map.moves;
  for (int axis = 0; axis < g->shape.size(); ++axis) {
    if (moves[axis].step >= 0) continue;
    g = reversed(g, axis);
    map.origin[moves[axis].axis] += moves[axis].step * (g->shape[axis] - 1);
    moves[axis].step *= -1;
  }
  const auto to_end = [&](auto move) {
    const int rank = g->shape.size();
    g = permute(g, order_moving(rank, static_cast<int>(move - moves.begin()), rank - 1));
    std::rotate(move, move + 1, moves.end());
  };
  for (int target = 0; target < std::ssize(map.origin); ++target) {
    while (std::ranges::count(moves, target, &IndexMap::Move::axis) > 1) {
      to_end(std::ranges::find(moves, target, &IndexMap::Move::axis));
      to_end(std::ranges::find(moves, target, &IndexMap::Move::axis));
      if (moves.end()[-2].step < moves.back().step) to_end(moves.end() - 2);
      const std::int64_t unit = std::gcd(moves.end()[-2].step, moves.back().step);
      g = overlap_added(spaced(g, g->shape.size() - 1, moves.back().step / unit),
                        moves.end()[-2].step / unit);
      moves.pop_back();
      moves.back().step = unit;
    }
  }
}

}  // namespace

void Cotangents::add(const Term& cotangent) { whole_ = whole_ ? whole_ + cotangent : cotangent; }

void Cotangents::add_through(const Term& view, Term g) {
  const Dims& source = view->operands[0]->shape;
  if (element_count(view->shape) == 0) return add(zeros(source, g->type));

  IndexMap map = view->map;
  separate(g, map);

  // Sum over what was broadcast, and put the other axes in the source's order.
  const std::vector<IndexMap::Move>& moves = map.moves;
  Dims repeated;
  Dims order;
  Dims extents = Dims::filled(source.size(), 1);
  Dims steps = extents;
  for (int axis = 0; axis < g->shape.size(); ++axis) {
    order.push_back(axis);
    if (moves[axis].moves()) {
      extents[moves[axis].axis] = g->shape[axis];
      steps[moves[axis].axis] = moves[axis].step;
    } else {
      repeated.push_back(axis);
    }
  }
  std::ranges::stable_sort(order, {}, [&](std::int64_t axis) { return moves[axis].axis; });
  Term cotangent = reshape(permute(reduce(Reduction::sum, g, repeated), order), extents);

  Part last{.axis = -1, .term = {}};
  for (int axis = 0; axis < source.size(); ++axis) {
    cotangent = spaced(cotangent, axis, steps[axis]);
    if (cotangent->shape[axis] == source[axis]) continue;
    if (last.axis >= 0) {
      cotangent = padded(std::array{Part{last.axis, last.start, cotangent}}, source[last.axis]);
    }
    last = {axis, map.origin[axis], {}};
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
