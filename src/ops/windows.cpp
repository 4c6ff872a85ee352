#include "ops/windows.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <tilery/core/arithmetic.hpp>

#include "graph/family.hpp"
#include "graph/own_gradient.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

/// Up to this many taps are written out as pointwise steps. On an H200 that took half the time of a
/// reduction over 3x3 taps, and it fuses with more.
constexpr std::int64_t most_unrolled_taps = 16;
/// One kernel writes this many phases, from the same loads.
constexpr std::int64_t most_gathered_phases = 8;

Dims without_last(const Dims& shape, int count) {
  return std::span(shape.begin(), shape.end() - count);
}

/// The coordinate of element `number` of a shape.
Dims coordinate_of(std::int64_t number, Dims shape) {
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const std::int64_t extent = std::exchange(shape[axis], number % shape[axis]);
    number /= extent;
  }
  return shape;
}

Term at_tap(Term x, const Dims& tap) {
  const Dims shape = without_last(x->shape, tap.size());
  for (int axis = 0; axis < tap.size(); ++axis)
    x = slice(x, shape.size() + axis, tap[axis], tap[axis] + 1, 1);
  return reshape(x, shape);
}

/// What one combination of phases gets of `g`, which is the cotangent of each window's taps.
Term gathered(const Term& g, const std::vector<Phase>& phases) {
  const int rank = static_cast<int>(phases.size());
  Dims shape = without_last(g->shape, 2 * rank);
  const int first = shape.size();
  Dims taps;
  for (const Phase& phase : phases) {
    shape.push_back(phase.axis.count);
    taps.push_back(phase.axis.taps);
  }
  Term sum;
  for (std::int64_t number = 0; number < element_count(taps); ++number) {
    const Dims own = coordinate_of(number, taps);
    Dims tap = own;
    for (int axis = 0; axis < rank; ++axis)
      tap[axis] = phases[axis].last - (own[axis] * phases[axis].step);
    Term term = at_tap(g, tap);
    for (int axis = 0; axis < rank; ++axis) {
      const WindowAxis& along = phases[axis].axis;
      const std::int64_t before =
          std::clamp(along.before - (own[axis] * along.dilation), -along.extent, along.count);
      term = pad(term, first + axis, before, along.count - along.extent - before,
                 constant(0, g->type));
    }
    sum = sum ? sum + term : term;
  }
  return sum ? sum : zeros(shape, g->type);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as there are axes.
Term interleaved(const WindowAxes& axes, std::vector<Phase> chosen, const auto& part) {
  if (chosen.size() == axes.size()) return part(chosen);
  const WindowAxis& own = axes[chosen.size()];
  const auto later = static_cast<int>(axes.size() - chosen.size());
  std::vector<Term> parts;
  for (std::int64_t remainder = 0; remainder < own.stride; ++remainder) {
    chosen.emplace_back(own, remainder);
    parts.push_back(interleaved(axes, chosen, part));
    chosen.pop_back();
  }
  const int axis = parts[0]->shape.size() - later;
  return interleave(std::move(parts), axis);
}

}  // namespace

Dims last_of(int rank, int count) {
  Dims axes;
  for (int axis = rank - count; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Term all_windows(const Term& x, const WindowAxes& axes, const Term& fill, DType dtype) {
  const int first = x->shape.size() - static_cast<int>(axes.size());
  Term result = x;
  for (int axis = first; const WindowAxis& along : axes)
    result = pad(result, axis++, along.before, std::max<std::int64_t>(along.after(), 0), fill);
  bool overlaps = false;
  double phases = 1;
  for (int axis = first; const WindowAxis& along : axes) {
    result = slice(windows(result, axis, along.taps, along.stride, along.dilation), axis, 0,
                   along.count, 1);
    ++axis;
    overlaps |= along.reach() > along.stride;
    phases *= static_cast<double>(along.stride);
  }
  const std::int64_t taps =
      row_length(result->shape, last_of(result->shape.size(), static_cast<int>(axes.size())));
  if (!overlaps || phases > most_gathered_phases || taps > 2 * most_unrolled_taps) return result;
  return with_gradient(result, {x}, [axes, dtype](const Term& g) {
    return std::vector{from_phases(axes, [&](const std::vector<Phase>& own) {
      return size_of(dtype) == 2 ? cast(gathered(g, own), dtype) : gathered(g, own);
    })};
  });
}

Term over_taps(Reduction reduction, const Term& x, int count) {
  const Dims taps = std::span(x->shape.end() - count, x->shape.end());
  if (element_count(taps) > most_unrolled_taps) {
    return reshape(reduce(reduction, x, last_of(x->shape.size(), count)),
                   without_last(x->shape, count));
  }
  std::vector<Term> each;
  Term result;
  for (std::int64_t number = 0; number < element_count(taps); ++number) {
    const Term& tap = each.emplace_back(at_tap(x, coordinate_of(number, taps)));
    result = !result ? tap : reduction == Reduction::sum ? result + tap : maximum(result, tap);
  }
  if (reduction != Reduction::argmax) return result;
  Term found = broadcast(constant(std::ssize(each) - 1, DType::int32), result->shape);
  for (auto tap = std::ssize(each) - 2; tap >= 0; --tap) {
    found = select(bit_or(equal(each[tap], result), not_equal(each[tap], each[tap])),
                   constant(tap, DType::int32), found);
  }
  return found;
}

Phase::Phase(const WindowAxis& own, std::int64_t remainder)
    : step(own.stride / std::gcd(own.stride, own.dilation)), last(own.taps - 1) {
  const auto distance = [&](std::int64_t tap) {
    return remainder + own.before - (tap * own.dilation);
  };
  while (last >= 0 && distance(last) % own.stride != 0) --last;
  axis = {.extent = own.count,
          .taps = last < 0 ? 0 : (last / step) + 1,
          .before = -distance(last) / own.stride,
          .dilation = own.dilation / std::gcd(own.stride, own.dilation),
          .count = divide_up(own.extent, own.stride)};
}

Term from_phases(const WindowAxes& axes,
                 const std::function<Term(const std::vector<Phase>&)>& part) {
  Term whole = interleaved(axes, {}, part);
  for (int axis = whole->shape.size() - static_cast<int>(axes.size());
       const WindowAxis& along : axes)
    whole = slice(whole, axis++, 0, along.extent, 1);
  return whole;
}

}  // namespace tilery::detail::graph
