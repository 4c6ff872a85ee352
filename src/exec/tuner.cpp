#include "exec/tuner.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <limits>
#include <vector>

#include "exec/trial.hpp"
#include "exec/tuning_signature.hpp"
#include "runtime/gpu.hpp"
#include "runtime/message.hpp"
#include "runtime/settings.hpp"
#include "runtime/tuning_file.hpp"

namespace tilery::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// A later candidate must win by more than noise does.
constexpr double margin = 0.98;

std::string label(const Candidate& candidate) {
  return join(candidate.schedule, ": ", candidate.configuration);
}

/// Nothing if no candidate could be shown to be right.
std::optional<std::size_t> fastest(const Program& program, std::span<const Candidate> candidates,
                                   Device device, Stream stream) {
  const Clock::time_point start = Clock::now();
  Trial trial(program, device, stream);
  std::optional<std::size_t> best;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    if (Clock::now() - start > std::chrono::seconds(2)) {
      std::fputs(
          join("tilery: tuning ", program.name, ", ", index + 1, " of ", candidates.size(), "\n")
              .c_str(),
          stderr);
    }
    const std::optional<double> milliseconds = trial.measure(*candidates[index].build());
    if (!milliseconds) {
      std::fputs(join("tilery: tuning ", program.name, " dropped \"", label(candidates[index]),
                      "\" for a wrong result\n")
                     .c_str(),
                 stderr);
    } else if (*milliseconds < margin * least) {
      least = *milliseconds;
      best = index;
    }
  }
  return best;
}

}  // namespace

bool tunes_everything() {
  static const bool on = setting("TILERY_TUNE") == "1";
  return on;
}

std::optional<std::size_t> tuned_choice(const Program& program,
                                        std::span<const Candidate> candidates, Device device,
                                        Stream stream) {
  // A trial needs the CPU's results, and the CPU sums no rows.
  if (candidates.size() == 1 || std::ranges::any_of(program.outputs, &Output::summed)) return 0;
  std::vector<std::string> labels(candidates.size());
  std::ranges::transform(candidates, labels.begin(), label);
  const TuningKey key = {tuned_device_name(device), program.name, tuning_signature(program)};
  return choose_winner(key, labels, [&]() -> std::optional<Timed> {
    if (device.is_cuda() && is_capturing(device.index(), stream)) return std::nullopt;
    const std::optional<std::size_t> best = fastest(program, candidates, device, stream);
    return Timed{best.value_or(0), best.has_value()};
  });
}

}  // namespace tilery::detail
