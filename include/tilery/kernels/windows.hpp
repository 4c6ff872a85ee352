// An image as the operand of a convolution: a matrix with one row for each window, and one column
// for each of a window's pixels and channels. It is a transform chain, and is never stored.
#pragma once

#include <tilery/transform.hpp>

namespace tilery::kernels {

/// How windows slide along the height or the width.
struct Slide {
  int64 pixels;
  int64 pitch;  ///< From one pixel to the next, in memory.
  int64 windows;
  int64 taps;
  int64 stride;
  int64 padding;
  int64 dilation;
  int64 surplus = 0;  ///< How much more padding comes after the pixels than before them.
};

/// (image, y, x) by (tap y, tap x, channel).
TILERY_KERNEL constexpr auto windows_of(int64 images, int64 image_pitch, const Slide& y,
                                        const Slide& x, int64 channels, int64 channel_pitch) {
  using namespace transform;
  const auto slide = [](const Slide& s) {
    return embed(tilery::make_tuple(s.windows, s.taps), tilery::make_tuple(s.stride, s.dilation));
  };
  const auto border = [](const Slide& s) {
    return pad(s.pixels, s.padding, s.padding + s.surplus);
  };
  return chain(beside(merge(images, y.windows, x.windows), merge(y.taps, x.taps, channels)),
               transform::permute<0, 1, 3, 2, 4, 5>(
                   beside(pass_through(images), slide(y), slide(x), pass_through(channels))),
               beside(pass_through(images), border(y), border(x), pass_through(channels)),
               embed(tilery::make_tuple(images, y.pixels, x.pixels, channels),
                     tilery::make_tuple(image_pitch, y.pitch, x.pitch, channel_pitch)));
}

}  // namespace tilery::kernels
