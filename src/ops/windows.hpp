// Windows that slide along the last axes of an array, for pooling and convolution.
#pragma once

#include <functional>
#include <vector>

#include "graph/terms.hpp"

namespace tilery::detail::graph {

/// Tap t of window w lies at w * stride + t * dilation - before.
struct WindowAxis {
  std::int64_t extent = 1;  ///< Of the array.
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t before = 0;
  std::int64_t dilation = 1;
  std::int64_t count = 1;  ///< Of the windows.

  [[nodiscard]] std::int64_t reach() const { return ((taps - 1) * dilation) + 1; }
  /// How far the last window ends beyond the array. It is negative if some elements go unread.
  [[nodiscard]] std::int64_t after() const {
    return ((count - 1) * stride) + reach() - before - extent;
  }
};

using WindowAxes = std::vector<WindowAxis>;

/// The last `count` axes of an array of that rank.
Dims last_of(int rank, int count);

/// From (..., extents...) to (..., counts..., taps...). What lies outside is `fill`. The gradient
/// may be rounded to `dtype`, as it will be anyway if that is x's own.
Term all_windows(const Term& x, const WindowAxes& axes, const Term& fill, DType dtype);

/// Takes the sum, max or argmax over the last `count` axes, which are a window's taps, and drops
/// them. An argmax may be an int32.
Term over_taps(Reduction reduction, const Term& x, int count);

/// The way back from windows, as a gather. The elements q * stride + remainder are all reached by
/// the same taps: `last`, and every `step`th before it. Those make a window over the windows.
struct Phase {
  Phase(const WindowAxis& own, std::int64_t remainder);

  std::int64_t step;
  std::int64_t last = 0;
  WindowAxis axis;  ///< It may have no taps.
};

/// An array of (..., extents...), from its elements of each combination of phases.
Term from_phases(const WindowAxes& axes,
                 const std::function<Term(const std::vector<Phase>&)>& part);

}  // namespace tilery::detail::graph
