// Makes scratch data, runs a candidate on it, and judges the result.
#include "exec/trial.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/convert.hpp>

#include "cpu/candidates.hpp"
#include "graph/family.hpp"
#include "graph/promotion.hpp"
#include "plan/execution_plan.hpp"
#include "runtime/element_type.hpp"
#include "runtime/memory.hpp"
#include "runtime/strides.hpp"
#include "runtime/tuner.hpp"

namespace tilery::detail {
namespace {

void with_elements(const Tensor& flat, const auto& work) {
  with_element_type(flat.dtype(),
                    [&]<class T>(Type<T>) { work(std::span(flat.data<T>(), flat.size())); });
}

/// Floats lie around 1, so that sums, products and logarithms all stay tame; integers are 0 to 3.
void fill(const Tensor& flat, std::uint64_t seed, std::optional<std::int64_t> everywhere) {
  const bool real = graph::is_real(flat.dtype());
  with_elements(flat, [&]<class T>(std::span<T> elements) {
    if (everywhere) return std::fill(elements.begin(), elements.end(), convert<T>(*everywhere));
    for (T& element : elements) {
      seed = (seed * 6364136223846793005U) + 1442695040888963407U;
      element = convert<T>(real ? 0.5F + (static_cast<float>(seed >> 60U) / 16)
                                : static_cast<float>(seed >> 62U));
    }
  });
}

/// Loose enough for another order of summing, and tight enough for a missed or misplaced element.
bool agrees(const Tensor& actual, const Tensor& expected, int precision) {
  const int size = std::min(size_of(actual.dtype()), precision);
  constexpr std::array<double, 3> by_size = {0.26, 0x1p-6, 1e-4};
  const double tolerance = graph::is_real(actual.dtype()) ? by_size[std::min(size - 1, 2)] : 0;
  bool close = true;
  with_elements(expected, [&]<class T>(std::span<T> wanted) {
    double scale = 0;
    for (const T element : wanted) {
      const double magnitude = std::abs(convert<double>(element));
      if (std::isfinite(magnitude)) scale = std::max(scale, magnitude);
    }
    close = std::ranges::equal(wanted, std::span(actual.data<T>(), wanted.size()), [&](T a, T b) {
      const auto want = convert<double>(a);
      const auto got = convert<double>(b);
      return want == got || (std::isnan(want) && std::isnan(got)) ||
             std::abs(want - got) <= tolerance * (std::abs(want) + (scale / 8));
    });
  });
  return close;
}

void overwrite(const Tensor& to, const Tensor& from, Stream stream) {
  copy_bytes(to.data(), to.device(), from.data(), from.device(), from.bytes(), stream);
}

/// A candidate's kernels, with scratch memory of their own.
class Loaded {
 public:
  Loaded(const Candidate& candidate, Device device) {
    const std::vector<Launch> launches = candidate.launches();
    for (const Launch& launch : launches)
      kernels_.push_back(launch.code->load(device.is_cuda() ? device.index() : -1));
    scratch_ = allocate(scratch_bytes_of(launches), device);
  }

  void run(std::span<void* const> buffers, std::span<const Number> scalars, Stream stream) const {
    for (const auto& kernel : kernels_)
      kernel->run({buffers.data(), scalars.data(), scratch_.get(), stream});
  }

 private:
  std::vector<std::shared_ptr<const Executable>> kernels_;
  std::shared_ptr<void> scratch_;
};

}  // namespace

void Trial::reach(const StridedArray& array) {
  const Reach span = reach_of(array.shape, array.strides);
  Buffer& buffer = buffers_[array.buffer];
  buffer.dtype = array.dtype;
  buffer.begin = std::min(buffer.begin, array.offset + span.begin);
  buffer.end = std::max(buffer.end, array.offset + span.end);
}

void Trial::set_scalar(int slot, DType type) {
  scalars_.resize(std::max<std::size_t>(scalars_.size(), slot + 1));
  scalars_[slot] = number_of(1, type);
}

Trial::Trial(const Program& program, Device device, Stream stream)
    : device_(device), stream_(stream) {
  const Footprint footprint = footprint_of(program);
  for (const StridedArray& array : footprint.reads) reach(array);
  for (const StridedArray& array : footprint.writes) {
    reach(array);
    buffers_[array.buffer].written = true;
  }
  for (const Step& step : program.steps) {
    if (step.kind == Step::Kind::scalar) set_scalar(step.slot, step.type);
  }
  if (program.call) {
    for (const int slot : program.call->scalars) set_scalar(slot, program.steps[0].type);
    program.call->family->prepare_trial(program, data_);
  }
  for (auto& [index, buffer] : buffers_) {
    // The buffer's own pointer is then aligned to 16, which is as much as any operand claims.
    buffer.begin = -round_up<std::int64_t>(-buffer.begin, 16);
    const Dims shape = {buffer.end - buffer.begin};
    buffer.initial = buffer.expected = Tensor::empty(shape, buffer.dtype);
    fill(buffer.initial, index,
         data_.filled.contains(index) ? std::optional(data_.filled.at(index)) : std::nullopt);
    if (buffer.written)
      overwrite(buffer.expected = Tensor::empty(shape, buffer.dtype), buffer.initial, stream);
    buffer.live = buffer.written ? Tensor::empty(shape, buffer.dtype, device)
                                 : buffer.initial.to(device, stream);
  }
  const Candidate reference =
      evaluator::list_candidates(program, evaluator::instruction_set()).front();
  Loaded(reference, Device::cpu()).run(pointers(&Buffer::expected), scalars_, nullptr);
}

std::vector<void*> Trial::pointers(Tensor Buffer::* which) const {
  std::vector<void*> result(buffers_.rbegin()->first + 1);
  for (const auto& [index, buffer] : buffers_) {
    result[index] =
        static_cast<std::byte*>((buffer.*which).data()) - (buffer.begin * size_of(buffer.dtype));
  }
  return result;
}

std::optional<double> Trial::measure(const Candidate& candidate) {
  for (const auto& [index, buffer] : buffers_) {
    if (buffer.written) overwrite(buffer.live, buffer.initial, stream_);
  }
  const std::vector<void*> live = pointers(&Buffer::live);
  const Loaded kernels(candidate, device_);
  const auto time = [&](int runs) {
    const auto repeat = [&] {
      for (int run = 0; run < runs; ++run) kernels.run(live, scalars_, stream_);
    };
    return milliseconds_of(device_, stream_, repeat) / runs;
  };
  double least = time(1);
  for (const auto& [index, buffer] : buffers_) {
    if (buffer.written &&
        !agrees(buffer.live.to(Device::cpu(), stream_), buffer.expected, data_.precision))
      return std::nullopt;
  }
  constexpr double round_milliseconds = 2;
  constexpr int rounds = 5;
  for (int round = 0; round < rounds; ++round) {
    const int runs = static_cast<int>(std::clamp(round_milliseconds / least, 1.0, 64.0));
    least = std::min(least, time(runs));
  }
  return least;
}

}  // namespace tilery::detail
