// The copier with which TMA walks the chain of windows.hpp itself, in its im2col mode.
#pragma once

#include <tilery/fusion/pipelined.hpp>

namespace tilery::detail::kernels {

/// The channels are contiguous, and each panel of a tile lies within one pixel's channels.
struct ByWindows {
  struct Way {
    const FastDivisor& windows;
    int64 stride;
    int64 padding;
    int64 dilation;
  };

  static constexpr bool multicast = false;
  const TensorMap* map;
  Way y;
  Way x;
  const FastDivisor& taps_across;
  const FastDivisor& channels;
  const FastDivisor* images = nullptr;  ///< If there are groups, each has this many.

  TILERY_KERNEL static constexpr bool by_tma() { return true; }

  template <class Stored, class W>
  TILERY_KERNEL void start(const W& window, uint8* slot, uint64* full) const {
    const auto corner = [](uint32& number, const Way& way) {
      return static_cast<int>(take_digit(number, way.windows) * way.stride - way.padding);
    };
    auto image = static_cast<uint32>(window.origin[0]);
    const int left = corner(image, x);
    const int top = corner(image, y);
    uint32 group = 0;
    if (images != nullptr) {
      group = image;
      image = take_digit(group, *images);
    }
    constexpr Panels panels = Stored::panels();
    constexpr int across = panels.width() / sizeof(typename W::View::value_type);
    TILERY_UNROLL
    for (int panel = 0; panel < panels.bytes() / panels.panel_bytes(); ++panel) {
      // A panel beyond the last tap repeats the first. Its products are never stored.
      const bool exists = panel == 0 || panel * across < window.valid[1].end;
      auto tap_y = static_cast<uint32>(window.origin[1] + (exists ? panel * across : 0));
      const auto channel = static_cast<int>(take_digit(tap_y, channels) + group * channels.value());
      const uint32 tap_x = take_digit(tap_y, taps_across);
      gpu::tma_load_im2col(slot + panel * panels.panel_bytes(), map,
                           Array<int, 4>{{channel, left, top, static_cast<int>(image)}},
                           Array<uint16, 2>{{static_cast<uint16>(tap_x * x.dilation),
                                             static_cast<uint16>(tap_y * y.dilation)}},
                           full);
    }
  }
};

}  // namespace tilery::detail::kernels
