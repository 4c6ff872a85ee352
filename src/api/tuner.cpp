// Times candidates, and keeps the winners in memory and on disk.
#include "api/tuner.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <limits>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "api/trial.hpp"
#include "plan/box.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/gpu.hpp"
#include "runtime/message.hpp"
#include "runtime/settings.hpp"

namespace tilery::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// Changes whenever a stored winner would mean something else.
constexpr std::string_view format = "tuning 1";
constexpr std::size_t most_remembered = 1 << 14;
/// A later candidate must win by more than noise does.
constexpr double margin = 0.98;

std::string label(const Candidate& candidate) {
  return join(candidate.schedule, ": ", candidate.configuration);
}

std::string device_identity(Device device) {
  if (device.is_cuda()) return device_properties(device.index()).name;
  std::ifstream processors("/proc/cpuinfo");
  std::string line;
  while (std::getline(processors, line) && !line.starts_with("model name")) {
  }
  return join(line, " x", std::thread::hardware_concurrency());
}

/// The arithmetic exactly, extents by their power of two, and strides as 0, 1 or more.
std::string key_of(const Program& program, std::span<const Candidate> candidates, Device device) {
  std::string key = join(format, "\n", device_identity(device), "\n");
  const auto put = [&key](auto... fields) {
    ((key += join(static_cast<std::int64_t>(fields), " ")), ...);
  };
  const auto put_operand = [&](const Operand& operand) {
    put(operand.dtype, operand.alignment);
    for (const auto* strides : {&operand.kept, &operand.swept}) {
      for (const std::int64_t stride : *strides) put(std::clamp<std::int64_t>(stride, -2, 2));
    }
  };
  const auto put_extents = [&](const Dims& extents) {
    for (const std::int64_t extent : extents)
      put(std::bit_width(static_cast<std::uint64_t>(extent - 1)));
    key += "\n";
  };
  put_extents(program.kept);
  put_extents(program.swept);
  for (const Factor& factor : factors_of(program)) {
    put_operand(
        {factor.dtype, 0, 0, factor.alignment, {factor.strides.begin(), factor.strides.end()}, {}});
    put_extents(factor.shape);
  }
  for (const std::int64_t option : options_of(program)) put(option);
  for (const Operand& input : program.inputs) put_operand(input);
  for (const Output& output : program.outputs) put_operand(output.operand);
  for (const Step& step : program.steps) {
    put(step.kind, step.type, step.args[0], step.args[1], step.args[2], step.pointwise,
        step.reduction);
  }
  for (const Candidate& candidate : candidates) key += join("\n", label(candidate));
  return key;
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
  const std::string key = key_of(program, candidates, device);
  // Two timings at once would disturb each other.
  static std::mutex mutex;
  static std::unordered_map<std::string, std::size_t> winners;
  const std::scoped_lock lock(mutex);
  if (const auto known = winners.find(key); known != winners.end()) return known->second;

  const auto stored = std::ranges::find(candidates, cache_read("tuning", key).value_or(""), label);
  std::size_t choice = stored - candidates.begin();
  if (stored == candidates.end()) {
    if (device.is_cuda() && is_capturing(device.index(), stream)) return std::nullopt;
    const std::optional<std::size_t> best = fastest(program, candidates, device, stream);
    if (best) cache_write("tuning", key, label(candidates[*best]));
    choice = best.value_or(0);
  }
  if (winners.size() == most_remembered) winners.clear();
  winners.emplace(key, choice);
  return choice;
}

}  // namespace tilery::detail
