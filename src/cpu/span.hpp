// Span: a run of indices, and even ways to cut one.
#pragma once

#include <algorithm>

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>

namespace tilery::detail::evaluator {

struct Span {
  int64 begin = 0;
  int64 end = 0;

  [[nodiscard]] int64 size() const { return end - begin; }
  /// The `index`-th of its pieces of `length`. Those at the end may be short or empty.
  [[nodiscard]] Span piece(int64 index, int64 length) const {
    return {std::min(begin + index * length, end), std::min(begin + (index + 1) * length, end)};
  }
  [[nodiscard]] Span moved(int64 by) const { return {begin + by, end + by}; }
};

/// The least multiple of `unit` of which `pieces` cover `extent`.
inline int64 even_length(int64 extent, int64 pieces, int64 unit) {
  return round_up(divide_up(extent, pieces), unit);
}

/// Calls f(piece) for each piece of `length`, in order.
template <class F>
void for_pieces(Span whole, int64 length, const F& f) {
  for (int64 begin = whole.begin; begin < whole.end; begin += length)
    f(Span{begin, std::min(begin + length, whole.end)});
}

}  // namespace tilery::detail::evaluator
