// Makes scratch data, runs a candidate on it, and judges the result.
#include "exec/trial.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/convert.hpp>

#include "graph/promotion.hpp"
#include "plan/execution_plan.hpp"
#include "runtime/element_type.hpp"
#include "runtime/gpu.hpp"
#include "runtime/memory.hpp"
#include "runtime/strides.hpp"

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

}  // namespace

void Trial::reach(const Operand& operand, const Program& program, const Step* lookup) {
  const Reach kept = reach_of(program.kept, operand.kept);
  const Reach swept = reach_of(program.swept, operand.swept);
  const Reach looked =
      lookup != nullptr ? reach_of({&lookup->extent, 1}, {&lookup->stride, 1}) : Reach{0, 1};
  reach(operand.buffer, operand.dtype, operand.offset + kept.begin + swept.begin + looked.begin,
        operand.offset + kept.end + swept.end + looked.end - 2);
}

void Trial::reach(int index, DType dtype, std::int64_t begin, std::int64_t end) {
  Buffer& buffer = buffers_[index];
  buffer.dtype = dtype;
  buffer.begin = std::min(buffer.begin, begin);
  buffer.end = std::max(buffer.end, end);
}

void Trial::set_scalar(int slot, Scalar value, DType type) {
  scalars_.resize(std::max<std::size_t>(scalars_.size(), slot + 1));
  scalars_[slot] = number_of(value, type);
}

Trial::Trial(const Program& program, Device device, Stream stream)
    : device_(device), stream_(stream) {
  for (const Step& step : program.steps) {
    if (step.kind == Step::Kind::load) reach(program.inputs[step.slot], program, nullptr);
    if (step.kind == Step::Kind::lookup) reach(program.inputs[step.slot], program, &step);
    if (step.kind == Step::Kind::scalar) set_scalar(step.slot, 1, step.type);
  }
  for (const Factor& factor : factors_of(program)) {
    const Reach span = reach_of(factor.shape, factor.strides);
    reach(factor.buffer, factor.dtype, factor.offset + span.begin, factor.offset + span.end);
  }
  if (const auto* attention =
          program.contraction ? std::get_if<Attention>(&*program.contraction) : nullptr) {
    set_scalar(attention->scale, 1, program.steps[0].type);
    precision_ = size_of(attention->queries.dtype);
    // A full cache, which is what takes the time.
    if (const auto& lengths = attention->key_lengths) {
      buffers_[lengths->buffer].everywhere = attention->keys.shape[2];
    }
  }
  for (const Output& output : program.outputs) {
    reach(output.operand, program, nullptr);
    buffers_[output.operand.buffer].written = true;
  }
  for (auto& [index, buffer] : buffers_) {
    // The buffer's own pointer is then aligned to 16, which is as much as any operand claims.
    buffer.begin = -round_up<std::int64_t>(-buffer.begin, 16);
    const Dims shape = {buffer.end - buffer.begin};
    buffer.initial = buffer.expected = Tensor::empty(shape, buffer.dtype);
    fill(buffer.initial, index, buffer.everywhere);
    if (buffer.written)
      overwrite(buffer.expected = Tensor::empty(shape, buffer.dtype), buffer.initial, stream);
    buffer.live = buffer.written ? Tensor::empty(shape, buffer.dtype, device)
                                 : buffer.initial.to(device, stream);
  }
  const auto reference = cpu_candidates(program).front().build();
  const auto workspace = allocate(reference->workspace_bytes(), Device::cpu());
  reference->run({pointers(&Buffer::expected).data(), scalars_.data(), workspace.get(), nullptr});
}

std::vector<void*> Trial::pointers(Tensor Buffer::* which) const {
  std::vector<void*> result(buffers_.rbegin()->first + 1);
  for (const auto& [index, buffer] : buffers_) {
    result[index] =
        static_cast<std::byte*>((buffer.*which).data()) - (buffer.begin * size_of(buffer.dtype));
  }
  return result;
}

double Trial::time(const Executable& executable, const Bindings& bindings, int runs) const {
  const auto repeat = [&] {
    for (int run = 0; run < runs; ++run) executable.run(bindings);
  };
  if (device_.is_cuda()) return time_on_gpu(device_.index(), stream_, repeat) / runs;
  const auto start = std::chrono::steady_clock::now();
  repeat();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
             .count() /
         runs;
}

std::optional<double> Trial::measure(const Executable& executable) {
  for (const auto& [index, buffer] : buffers_) {
    if (buffer.written) overwrite(buffer.live, buffer.initial, stream_);
  }
  const std::vector<void*> live = pointers(&Buffer::live);
  const auto workspace = allocate(executable.workspace_bytes(), device_);
  const Bindings bindings{live.data(), scalars_.data(), workspace.get(), stream_};
  double least = time(executable, bindings, 1);
  for (const auto& [index, buffer] : buffers_) {
    if (buffer.written &&
        !agrees(buffer.live.to(Device::cpu(), stream_), buffer.expected, precision_))
      return std::nullopt;
  }
  constexpr double round_milliseconds = 2;
  constexpr int rounds = 5;
  for (int round = 0; round < rounds; ++round) {
    const int runs = static_cast<int>(std::clamp(round_milliseconds / least, 1.0, 64.0));
    least = std::min(least, time(executable, bindings, runs));
  }
  return least;
}

}  // namespace tilery::detail
