// A convolution of narrow groups, such as a depthwise one, and its filters' gradient. A group has
// too few products for the tensor cores, so each thread takes a patch of one channel's outputs, and
// keeps one plane of the filter in registers. Every pixel that it loads then serves many taps.
#pragma once

#include <tilery/kernels/tile_order.hpp>
#include <tilery/tile.hpp>

namespace tilery::kernels {

/// The windows along the height or the width, and how many of them a thread takes.
template <int Taps, int Stride, int Dilation, int Windows>
struct Patch {
  static constexpr int taps = Taps;
  static constexpr int windows = Windows;
  static constexpr int step = Windows * Stride;

  TILERY_KERNEL static constexpr int pixel(int window, int tap) {
    return window * Stride + tap * Dilation;
  }
};

/// An array of (images, channels, height, width), with its strides in bytes. If `Step` is an int,
/// the address of a pixel takes one instruction.
template <class T, class Step>
struct Planes {
  using Pixel = T;

  T* data;
  int64 image_stride;
  int64 channel_stride;
  int64 row_stride;
  Step step;
  uint32 height;
  uint32 width;

  /// Calls visit(i, j, pixel) for the pixels of a box that lie inside, and end_row(i) after a row.
  template <int Rows, int Columns>
  TILERY_KERNEL void walk(int64 image, int64 channel, int top, int left, const auto& visit,
                          const auto& end_row) const {
    char* row = reinterpret_cast<char*>(data) + image * image_stride + channel * channel_stride +
                top * row_stride + int64{left} * step;
    TILERY_UNROLL
    for (int i = 0; i < Rows; ++i, row += row_stride) {
      const bool has_row = static_cast<uint32>(top + i) < height;
      TILERY_UNROLL
      for (int j = 0; j < Columns; ++j) {
        T* pixel = reinterpret_cast<T*>(row + int64{j} * step);
        if (has_row && static_cast<uint32>(left + j) < width) visit(i, j, *pixel);
      }
      end_row(i);
    }
  }

  /// What lies outside reads as 0.
  template <class Sum, int Rows, int Columns>
  TILERY_KERNEL void read(int64 image, int64 channel, int top, int left,
                          Sum (&to)[Rows][Columns]) const {
    T pixels[Rows][Columns] = {};
    walk<Rows, Columns>(
        image, channel, top, left, [&](int i, int j, T pixel) { pixels[i][j] = pixel; },
        [](int /*row*/) {});
    TILERY_UNROLL
    for (int i = 0; i < Rows * Columns; ++i)
      to[i / Columns][i % Columns] = cast<Sum>(pixels[i / Columns][i % Columns]);
  }

  template <class Sum, int Rows, int Columns>
  TILERY_KERNEL void write(int64 image, int64 channel, int top, int left,
                           const Sum (&from)[Rows][Columns]) const {
    walk<Rows, Columns>(
        image, channel, top, left, [&](int i, int j, T& pixel) { pixel = cast<T>(from[i][j]); },
        [](int /*row*/) {});
  }

  /// With extents that are known while compiling, so that no pixel is tested.
  [[nodiscard]] TILERY_KERNEL Planes sized(uint32 rows, uint32 columns) const {
    return {data, image_stride, channel_stride, row_stride, step, rows, columns};
  }
};

/// What both kernels share. Filter k reads the `fan` channels from k / multiplier * fan on.
template <class Image, class Sum, class Y, class X>
struct DepthwisePatches {
  struct Place {
    int64 image;
    int top;
    int left;
  };

  Image image;
  FastDivisor multiplier;
  FastDivisor across;  ///< Patches along the width,
  FastDivisor down;    ///< and along the height.
  int above;           ///< The padding.
  int before;
  uint32 fan;

  /// Counted in patches.
  [[nodiscard]] TILERY_KERNEL Place place_of(uint32 patch) const {
    const auto left = static_cast<int>(take_digit(patch, across));
    const auto top = static_cast<int>(take_digit(patch, down));
    return {patch, top, left};
  }

  /// Calls use(y, x, tap y, tap x, pixel) for each window of a patch and each tap of one plane.
  template <bool MayBranch>
  TILERY_KERNEL void for_products(Place place, uint32 filter, uint32 plane, const auto& use) const {
    constexpr int rows = Y::pixel(Y::windows - 1, Y::taps - 1) + 1;
    constexpr int columns = X::pixel(X::windows - 1, X::taps - 1) + 1;
    // The compiler starts all the loads of a straight run of code at once. Where their values would
    // not fit the registers, a branch round each row's products keeps it one row ahead.
    constexpr bool branches = MayBranch && rows * columns + Y::taps * X::taps > 96;
    const int top = place.top * Y::step - above;
    typename Image::Pixel pixels[rows][columns] = {};
    const auto multiply = [&](int i) {
      if (i < 0 || (branches && static_cast<uint32>(top + i) >= image.height)) return;
      TILERY_UNROLL
      for (int y = 0; y < Y::windows; ++y) {
        const int r = (i - Y::pixel(y, 0)) / Y::pixel(0, 1);
        if (r < 0 || r >= Y::taps || Y::pixel(y, r) != i) continue;
        TILERY_UNROLL
        for (int s = 0; s < X::taps; ++s) {
          TILERY_UNROLL
          for (int x = 0; x < X::windows; ++x)
            use(y, x, r, s, cast<Sum>(pixels[i][X::pixel(x, s)]));
        }
      }
    };
    image.template walk<rows, columns>(
        place.image, multiplier.divide_small(filter) * fan + plane, top,
        place.left * X::step - before, [&](int i, int j, auto pixel) { pixels[i][j] = pixel; },
        [&](int i) { multiply(i - 1); });
    multiply(rows - 1);
  }
};

/// Deals a channel and a number below `count` to each thread. Neighbouring threads differ in
/// whichever runs along memory.
template <int Threads, bool ChannelsLast>
struct Dealer {
  FastDivisor fastest;
  int64 channels;
  int64 count;

  /// Calls work(channel, number) in each thread that has those.
  TILERY_KERNEL void operator()(auto block, const auto& work) const {
    const auto each = [&](int lane) {
      const int64 thread = block.id(0) * Threads + lane;
      auto slow = static_cast<uint32>(thread);
      const uint32 fast = take_digit(slow, fastest);
      if (thread < channels * count) work(ChannelsLast ? fast : slow, ChannelsLast ? slow : fast);
      return lane;
    };
    map(each, block.iota(shape<Threads>));
  }
};

/// `deal` gives filters and patches. `filters` is (fan, filters, taps, taps), and `biases` is
/// (1, filters, 1, 1), or has a height of 0.
template <class Image, class Sum, class Y, class X>
TILERY_KERNEL void depthwise(auto block, const DepthwisePatches<Image, Sum, Y, X>& patches,
                             const auto& deal, const Image& filters, const Image& biases,
                             const auto& result) {
  deal(block, [&](uint32 filter, uint32 patch) {
    const auto place = patches.place_of(patch);
    Sum bias[1][1];
    biases.read(0, filter, 0, 0, bias);
    Sum sums[Y::windows][X::windows];
    TILERY_UNROLL
    for (int i = 0; i < Y::windows * X::windows; ++i)
      sums[i / X::windows][i % X::windows] = bias[0][0];
    TILERY_NO_UNROLL
    for (uint32 plane = 0; plane < patches.fan; ++plane) {
      Sum weights[Y::taps][X::taps];
      filters.sized(Y::taps, X::taps).read(plane, filter, 0, 0, weights);
      patches.template for_products<true>(
          place, filter, plane,
          [&](int y, int x, int r, int s, Sum pixel) { sums[y][x] += pixel * weights[r][s]; });
    }
    result.write(place.image, filter, place.top * Y::windows, place.left * X::windows, sums);
  });
}

/// `deal` gives the planes of all filters, and parts, each of which sums every so many patches.
/// `result` is (parts, planes, taps, taps).
template <class Image, class Sum, class Y, class X>
TILERY_KERNEL void depthwise_gradient(auto block, const DepthwisePatches<Image, Sum, Y, X>& patches,
                                      const auto& deal, const Image& cotangent, int64 patch_count,
                                      const auto& result) {
  deal(block, [&](uint32 plane, uint32 part) {
    const uint32 filter = plane / patches.fan;
    Sum sums[Y::taps][X::taps] = {};
    TILERY_NO_UNROLL
    for (int64 patch = part; patch < patch_count; patch += deal.count) {
      const auto place = patches.place_of(static_cast<uint32>(patch));
      Sum outputs[Y::windows][X::windows];
      cotangent.read(place.image, filter, place.top * Y::windows, place.left * X::windows, outputs);
      patches.template for_products<false>(
          place, filter, plane % patches.fan,
          [&](int y, int x, int r, int s, Sum pixel) { sums[r][s] += pixel * outputs[y][x]; });
    }
    result.sized(Y::taps, X::taps).write(part, plane, 0, 0, sums);
  });
}

}  // namespace tilery::kernels
