// A task takes a bundle of channels. It widens a band of the padded image with the bundle as the
// fastest axis, so that every loop over taps is one of whole vectors, however the image lies.
#include <algorithm>
#include <array>
#include <functional>

#include <tilery/core/convert.hpp>
#include <tilery/tile/cpu/parallel.hpp>

#include "cpu/candidates.hpp"
#include "cpu/threads.hpp"
#include "families/depthwise/depthwise.hpp"
#include "runtime/element_type.hpp"

namespace tilery::detail::evaluator {
namespace {

constexpr int64 bundle = 16;
/// The outputs of a task, whose pixels then stay in the L2 cache.
constexpr int64 band_height = 16;
constexpr int64 band_width = 128;

template <class Sum>
class DepthwiseRunner final : public CpuKernel {
 public:
  explicit DepthwiseRunner(const Program& program)
      : operands_(program.call->operands),
        result_(program.outputs[0].array),
        work_(program.call->attributes, operands_[0].shape),
        is_gradient_(program.call->family == &depthwise_gradient_family()),
        down_(divide_up(work_.windows[0], band_height)),
        across_(divide_up(work_.windows[1], band_width)) {}

  void run(const Bindings& bindings) const override {
    const int64 bands = work_.images * down_ * across_;
    const int64 each = is_gradient_ ? work_.parts() : bands;
    parallel_for(each * divide_up(lane_count(), bundle), [&](int64 begin, int64 end) {
      for (int64 task = begin; task < end; ++task) {
        const int64 channel = task / each * bundle;
        is_gradient_ ? sum_part(bindings, channel, task % each, bands)
                     : convolve(bindings, band_of(channel, task % each));
      }
    });
  }

 private:
  using Lanes = std::array<Sum, bundle>;
  using Pair = DepthwiseShape::Pair;
  using Channels = std::array<int64, bundle>;

  /// A lane is a filter, or in the gradient one of its planes.
  [[nodiscard]] int64 lane_count() const { return is_gradient_ ? work_.planes() : work_.channels; }

  /// `channel_of` each lane from `first` on. Those beyond the last repeat it.
  [[nodiscard]] Channels channels_from(int64 first, const auto& channel_of) const {
    Channels channels = {};
    for (int64 i = 0; i < bundle; ++i)
      channels[i] = channel_of(std::min(first + i, lane_count() - 1));
    return channels;
  }

  [[nodiscard]] int64 image_channel(int64 filter, int64 plane) const {
    return (filter / work_.multiplier * work_.fan) + plane;
  }

  /// Part of one image, in the channels from `channel` on.
  struct Box {
    int64 image;
    int64 channel;
    Pair corner;
    Pair size;
  };

  [[nodiscard]] Box band_of(int64 channel, int64 number) const {
    const Pair corner = {number / across_ % down_ * band_height, number % across_ * band_width};
    return {number / across_ / down_,
            channel,
            corner,
            {std::min(band_height, work_.windows[0] - corner[0]),
             std::min(band_width, work_.windows[1] - corner[1])}};
  }

  [[nodiscard]] Box pixels_of(Box band) const {
    for (const int side : {0, 1}) {
      band.corner[side] = (band.corner[side] * work_.stride[side]) - work_.padding[side];
      band.size[side] = ((band.size[side] - 1) * work_.stride[side]) +
                        ((work_.taps[side] - 1) * work_.dilation[side]) + 1;
    }
    return band;
  }

  /// Calls use(lanes, elements, offsets) for each pixel of the box that lies inside the array.
  void for_pixels(const Bindings& bindings, const StridedArray& array, const Box& box, Lanes* dense,
                  Channels offsets, const auto& use) const {
    for (int64& offset : offsets) offset *= array.strides[1];
    const auto inside = [&](int side) {
      return std::pair(std::max<int64>(-box.corner[side], 0),
                       std::min(box.size[side], array.shape[2 + side] - box.corner[side]));
    };
    with_element_type(array.dtype, [&]<class T>(Type<T>) {
      if constexpr (is_float<T> && (sizeof(T) == 8) == (sizeof(Sum) == 8) && sizeof(T) > 1) {
        T* plane =
            reinterpret_cast<T*>(bindings.address_of(array)) + (box.image * array.strides[0]);
        for (auto [y, bottom] = inside(0); y < bottom; ++y) {
          for (auto [x, right] = inside(1); x < right; ++x) {
            use(dense[(y * box.size[1]) + x],
                plane + ((box.corner[0] + y) * array.strides[2]) +
                    ((box.corner[1] + x) * array.strides[3]),
                offsets);
          }
        }
      }
    });
  }

  void read(const Bindings& bindings, const StridedArray& array, const Box& box, Lanes* to,
            const Channels& channels) const {
    std::fill_n(to, box.size[0] * box.size[1], Lanes{});
    for_pixels(bindings, array, box, to, channels,
               [](Lanes& lanes, const auto* pixel, const auto& offsets) {
                 for (int64 i = 0; i < bundle; ++i) lanes[i] = convert<Sum>(pixel[offsets[i]]);
               });
  }

  void write(const Bindings& bindings, const StridedArray& array, const Box& box,
             Lanes* from) const {
    const int64 count = std::min(bundle, lane_count() - box.channel);
    for_pixels(bindings, array, box, from, channels_from(box.channel, std::identity{}),
               [&]<class T>(const Lanes& lanes, T* pixel, const auto& offsets) {
                 for (int64 i = 0; i < count; ++i) pixel[offsets[i]] = convert<T>(lanes[i]);
               });
  }

  /// A task's memory, with the band's pixels read into it. The rest is as the task left it.
  struct Work {
    Lanes* taps;
    Lanes* outputs;
    Lanes* pixels;
    int64 pitch;
  };

  [[nodiscard]] Work start(const Bindings& bindings, const Box& band,
                           const Channels& channels) const {
    const Box largest = pixels_of(band_of(0, 0));
    const int64 taps = work_.taps[0] * work_.taps[1];
    const int64 count = taps + (band_height * band_width) + (largest.size[0] * largest.size[1]);
    auto* memory = reinterpret_cast<Lanes*>(thread_memory(count * int64{sizeof(Lanes)}));
    const Box box = pixels_of(band);
    const Work work{memory, memory + taps, memory + taps + (band_height * band_width), box.size[1]};
    read(bindings, operands_[0], box, work.pixels, channels);
    return work;
  }

  /// The sum over (rows, columns) of a[i, j] * b[i * down + j * across].
  static Lanes dot(Lanes sum, const Pair& size, const Lanes* a, const Lanes* b, int64 down,
                   int64 across) {
    for (int64 i = 0; i < size[0]; ++i) {
      for (int64 j = 0; j < size[1]; ++j, ++a) {
        const Lanes& other = b[(i * down) + (j * across)];
        for (int64 lane = 0; lane < bundle; ++lane) sum[lane] += (*a)[lane] * other[lane];
      }
    }
    return sum;
  }

  void convolve(const Bindings& bindings, const Box& band) const {
    const Channels filters = channels_from(band.channel, std::identity{});
    Lanes bias = {};
    if (operands_.size() > 2)
      read(bindings, operands_[2], {0, band.channel, {}, {1, 1}}, &bias, filters);
    for (int64 plane = 0; plane < work_.fan; ++plane) {
      const auto channel_of = [&](int64 filter) { return image_channel(filter, plane); };
      const auto [taps, outputs, pixels, pitch] =
          start(bindings, band, channels_from(band.channel, channel_of));
      read(bindings, operands_[1], {plane, band.channel, {}, work_.taps}, taps, filters);
      for (int64 y = 0; y < band.size[0]; ++y) {
        for (int64 x = 0; x < band.size[1]; ++x) {
          Lanes& sum = outputs[(y * band.size[1]) + x];
          sum = dot(plane == 0 ? bias : sum, work_.taps, taps,
                    pixels + (y * work_.stride[0] * pitch) + (x * work_.stride[1]),
                    work_.dilation[0] * pitch, work_.dilation[1]);
        }
      }
      if (plane + 1 == work_.fan) write(bindings, result_, band, outputs);
    }
  }

  void sum_part(const Bindings& bindings, int64 channel, int64 part, int64 bands) const {
    std::array<Lanes, DepthwiseShape::most_taps> sums = {};
    const Channels filters = channels_from(channel, [&](int64 plane) { return plane / work_.fan; });
    const Channels channels = channels_from(
        channel, [&](int64 plane) { return image_channel(plane / work_.fan, plane % work_.fan); });
    for (int64 number = part; number < bands; number += work_.parts()) {
      const Box band = band_of(channel, number);
      const auto [unused, outputs, pixels, pitch] = start(bindings, band, channels);
      read(bindings, operands_[1], band, outputs, filters);
      for (int64 tap = 0; tap < work_.taps[0] * work_.taps[1]; ++tap) {
        const Lanes* first = pixels + (tap / work_.taps[1] * work_.dilation[0] * pitch) +
                             (tap % work_.taps[1] * work_.dilation[1]);
        for (int64 y = 0; y < band.size[0]; ++y) {
          const Lanes row = dot({}, {1, band.size[1]}, outputs + (y * band.size[1]),
                                first + (y * work_.stride[0] * pitch), 0, work_.stride[1]);
          for (int64 lane = 0; lane < bundle; ++lane) sums[tap][lane] += row[lane];
        }
      }
    }
    write(bindings, result_.permuted({0, 3, 1, 2}), {part, channel, {}, work_.taps}, sums.data());
  }

  std::vector<StridedArray> operands_;
  StridedArray result_;
  DepthwiseShape work_;
  bool is_gradient_;
  int64 down_;
  int64 across_;
};

}  // namespace

Candidate depthwise_candidate(const Program& program) {
  const auto make = [](const Program& own, std::string* listing) -> std::unique_ptr<CpuKernel> {
    if (listing != nullptr) *listing = "widen a band of 16 channels\nsum over its windows\n";
    if (own.call->operands[0].dtype == DType::float64)
      return std::make_unique<DepthwiseRunner<double>>(own);
    return std::make_unique<DepthwiseRunner<float>>(own);
  };
  return make_candidate(program, program.call->family->name(), "bands of 16x128", make);
}

}  // namespace tilery::detail::evaluator
