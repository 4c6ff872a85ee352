// Depthwise convolution and its filters' gradient. A channel has too few products for the tensor
// cores, so each thread takes a patch of one channel's outputs, and keeps the filter in registers.
// Every pixel that it loads then serves many taps.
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

/// An array of (images, channels, height, width).
template <class T>
struct Planes {
  const T* data;
  int64 strides[4];
  int64 height;
  int64 width;

  /// Calls use(i, row) for each of some rows of a plane. What lies outside reads as 0.
  template <class Sum, int Rows, int Columns>
  TILERY_KERNEL void read(int64 image, int64 channel, int top, int left, const auto& use) const {
    const T* corner =
        data + image * strides[0] + channel * strides[1] + top * strides[2] + left * strides[3];
    TILERY_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const bool has_row = static_cast<uint32>(top + i) < static_cast<uint32>(height);
      Sum row[Columns];
      TILERY_UNROLL
      for (int j = 0; j < Columns; ++j) {
        T pixel{};
        if (has_row && static_cast<uint32>(left + j) < static_cast<uint32>(width))
          pixel = corner[i * strides[2] + j * strides[3]];
        row[j] = cast<Sum>(pixel);
      }
      use(i, row);
    }
  }
};

/// What both kernels share. Output channel k reads the image's channel k / multiplier.
template <class T, class Sum, class Y, class X>
struct DepthwisePatches {
  struct Place {
    int64 image;
    int top;
    int left;
  };

  Planes<T> image;
  FastDivisor multiplier;
  FastDivisor across;  ///< Patches along the width,
  FastDivisor down;    ///< and along the height.
  int64 above;         ///< The padding.
  int64 before;

  /// Of a patch's first output.
  [[nodiscard]] TILERY_KERNEL Place place_of(uint32 patch) const {
    const auto left = static_cast<int>(take_digit(patch, across));
    const auto top = static_cast<int>(take_digit(patch, down));
    return {patch, top, left};
  }

  /// Calls use(y, x, tap y, tap x, pixel) for each window of a patch and each of its taps.
  TILERY_KERNEL void for_products(Place place, uint32 channel, const auto& use) const {
    constexpr int rows = Y::pixel(Y::windows - 1, Y::taps - 1) + 1;
    constexpr int columns = X::pixel(X::windows - 1, X::taps - 1) + 1;
    channel = multiplier.divide_small(channel);
    const auto each_row = [&](int i, const Sum* row) {
      TILERY_UNROLL
      for (int y = 0; y < Y::windows; ++y) {
        const int r = (i - Y::pixel(y, 0)) / Y::pixel(0, 1);
        if (r < 0 || r >= Y::taps || Y::pixel(y, r) != i) continue;
        TILERY_UNROLL
        for (int s = 0; s < X::taps; ++s) {
          TILERY_UNROLL
          for (int x = 0; x < X::windows; ++x) use(y, x, r, s, row[X::pixel(x, s)]);
        }
      }
    };
    image.template read<Sum, rows, columns>(
        place.image, channel, place.top * Y::step - static_cast<int>(above),
        place.left * X::step - static_cast<int>(before), each_row);
  }
};

/// Deals a channel and a number below `count` to each thread. Neighbouring threads differ in
/// whichever runs along memory.
template <bool ChannelsLast>
struct Dealer {
  FastDivisor fastest;
  int64 channels;
  int64 count;

  struct Hand {
    uint32 channel;
    uint32 number;
    bool exists;
  };

  TILERY_KERNEL Hand operator()(int64 thread) const {
    const bool exists = thread < channels * count;
    auto slow = static_cast<uint32>(exists ? thread : 0);
    const uint32 fast = take_digit(slow, fastest);
    return {ChannelsLast ? fast : slow, ChannelsLast ? slow : fast, exists};
  }
};

template <int Threads, class T, class Sum, class Y, class X, bool ChannelsLast>
struct Depthwise {
  using Patches = DepthwisePatches<T, Sum, Y, X>;

  struct Outputs {
    int64 image;
    uint32 channel;
    int top;
    int left;
    Sum sums[Y::windows][X::windows];
  };

  Patches patches;
  Dealer<ChannelsLast> deal;  ///< The numbers are patches.
  Planes<T> filters;          ///< (1, channels, taps, taps)
  Planes<T> biases;           ///< (1, channels, 1, 1), or with a height of 0 if there are none.

  TILERY_KERNEL void operator()(auto block, auto result) const {
    const auto compute = [&](int lane) {
      const auto [channel, patch, exists] = deal(block.id(0) * Threads + lane);
      const auto place = patches.place_of(patch);
      Outputs made{
          exists ? place.image : -1, channel, place.top * Y::windows, place.left * X::windows, {}};
      Sum weights[Y::taps][X::taps];
      Planes<T> whole = filters;
      whole.height = Y::taps;
      whole.width = X::taps;
      whole.template read<Sum, Y::taps, X::taps>(0, channel, 0, 0, [&](int r, const Sum* row) {
        TILERY_UNROLL
        for (int s = 0; s < X::taps; ++s) weights[r][s] = row[s];
      });
      biases.template read<Sum, 1, 1>(0, channel, 0, 0, [&](int /*row*/, const Sum* bias) {
        TILERY_UNROLL
        for (int i = 0; i < Y::windows * X::windows; ++i)
          made.sums[i / X::windows][i % X::windows] = *bias;
      });
      patches.for_products(place, channel, [&](int y, int x, int r, int s, Sum pixel) {
        made.sums[y][x] += pixel * weights[r][s];
      });
      return made;
    };
    const auto made = map(compute, block.iota(shape<Threads>));
    const auto field = [&](const auto& get) { return map(get, made); };
    TILERY_UNROLL
    for (int i = 0; i < Y::windows * X::windows; ++i) {
      const int y = i / X::windows;
      const int x = i % X::windows;
      block.scatter(result, field([=](const Outputs& own) { return own.sums[y][x]; }),
                    field([](const Outputs& own) { return own.image; }),
                    field([](const Outputs& own) { return own.channel; }),
                    field([=](const Outputs& own) { return own.top + y; }),
                    field([=](const Outputs& own) { return own.left + x; }));
    }
  }
};

/// Each part sums every so many patches. Its result is (parts, taps, taps, channels).
template <int Threads, class T, class Sum, class Y, class X, bool ChannelsLast>
struct DepthwiseFilterGradient {
  using Patches = DepthwisePatches<T, Sum, Y, X>;

  struct Taps {
    int64 part;
    uint32 channel;
    Sum sums[Y::taps][X::taps];
  };

  Patches patches;
  Dealer<ChannelsLast> deal;  ///< The numbers are parts.
  Planes<T> cotangent;
  int64 patch_count;

  TILERY_KERNEL void operator()(auto block, auto result) const {
    const auto compute = [&](int lane) {
      const auto [channel, part, exists] = deal(block.id(0) * Threads + lane);
      Taps made{exists ? int64{part} : -1, channel, {}};
      TILERY_NO_UNROLL
      for (int64 patch = part; patch < patch_count; patch += deal.count) {
        const auto place = patches.place_of(static_cast<uint32>(patch));
        const int top = place.top * Y::windows;
        const int left = place.left * X::windows;
        Sum outputs[Y::windows][X::windows];
        cotangent.template read<Sum, Y::windows, X::windows>(place.image, channel, top, left,
                                                             [&](int y, const Sum* row) {
                                                               TILERY_UNROLL
                                                               for (int x = 0; x < X::windows; ++x)
                                                                 outputs[y][x] = row[x];
                                                             });
        patches.for_products(place, channel, [&](int y, int x, int r, int s, Sum pixel) {
          made.sums[r][s] += pixel * outputs[y][x];
        });
      }
      return made;
    };
    const auto made = map(compute, block.iota(shape<Threads>));
    const auto field = [&](const auto& get) { return map(get, made); };
    TILERY_UNROLL
    for (int i = 0; i < Y::taps * X::taps; ++i) {
      const int r = i / X::taps;
      const int s = i % X::taps;
      block.scatter(result, field([=](const Taps& own) { return own.sums[r][s]; }),
                    field([](const Taps& own) { return own.part; }), r, s,
                    field([](const Taps& own) { return own.channel; }));
    }
  }
};

}  // namespace tilery::kernels
