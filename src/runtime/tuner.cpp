#include "runtime/tuner.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <limits>

#include "runtime/gpu.hpp"
#include "runtime/message.hpp"
#include "runtime/tuning_file.hpp"

namespace tilery::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// A later contender must win by more than noise does.
constexpr double margin = 0.98;
/// After this long a user wonders what is going on.
constexpr std::chrono::seconds patience(2);

Timed race(const std::string& name, const std::vector<Contender>& contenders) {
  const auto say = [&](const auto&... parts) {
    std::fputs(join("tilery: tuning ", name, parts..., "\n").c_str(), stderr);
  };
  const Clock::time_point start = Clock::now();
  Timed best{.lasting = false};
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t index = 0; index < contenders.size(); ++index) {
    if (Clock::now() - start > patience) say(", ", index + 1, " of ", contenders.size());
    const std::optional<double> milliseconds = contenders[index].measure();
    if (!milliseconds) {
      say(" dropped \"", contenders[index].label, "\" for a wrong result");
    } else if (*milliseconds < margin * least) {
      least = *milliseconds;
      best = {index, true};
    }
  }
  return best;
}

}  // namespace

std::optional<std::size_t> tune(const TuningKey& key, const std::vector<Contender>& contenders) {
  std::vector<std::string> labels(contenders.size());
  std::ranges::transform(contenders, labels.begin(), &Contender::label);
  return choose_winner(key, labels, [&]() -> std::optional<Timed> {
    const auto is_captured = [](const Contender& x) {
      return x.device.is_cuda() && is_capturing(x.device.index(), x.stream);
    };
    if (std::ranges::any_of(contenders, is_captured)) return std::nullopt;
    return race(key.name, contenders);
  });
}

double milliseconds_of(Device device, Stream stream, const std::function<void()>& work) {
  if (device.is_cuda()) return time_on_gpu(device.index(), stream, work);
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

}  // namespace tilery::detail
