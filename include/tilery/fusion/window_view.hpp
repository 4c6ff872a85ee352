// A view through the chain of kernels/windows.hpp, for a kernel that the host gives that chain.
#pragma once

#include <tilery/kernels/windows.hpp>
#include <tilery/tile/view.hpp>

namespace tilery::detail::kernels {

/// The host makes it, since that takes loops and checks.
using WindowMap = Addressing<decltype(tilery::kernels::windows_of(0, 0, {}, {}, 0, 0))>;

template <class T>
TILERY_KERNEL View<const T, decltype(WindowMap::map)> view_windows(const T* data,
                                                                   const WindowMap& map) {
  return {data, map};
}

}  // namespace tilery::detail::kernels
