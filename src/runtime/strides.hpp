// Says when a reshape is a view.
#pragma once

#include <optional>

#include <tilery/dims.hpp>

namespace tilery::detail {

/// Strides that give the same elements, in the same row-major order, under `new_shape`, which has
/// as many elements as `shape`. Nothing if there are none.
std::optional<Dims> reshaped_strides(const Dims& shape, const Dims& strides, const Dims& new_shape);

}  // namespace tilery::detail
