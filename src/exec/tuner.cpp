#include "exec/tuner.hpp"

#include <algorithm>
#include <vector>

#include "exec/trial.hpp"
#include "exec/tuning_signature.hpp"
#include "runtime/message.hpp"
#include "runtime/settings.hpp"
#include "runtime/tuner.hpp"
#include "runtime/tuning_file.hpp"

namespace tilery::detail {

bool tunes_everything() {
  static const bool on = setting("TILERY_TUNE") == "1";
  return on;
}

std::optional<std::size_t> tuned_choice(const Program& program,
                                        std::span<const Candidate> candidates, Device device,
                                        Stream stream) {
  // A trial needs the CPU's results, and the CPU sums no rows.
  if (candidates.size() == 1 || std::ranges::any_of(program.outputs, &Output::summed)) return 0;
  std::optional<Trial> trial;
  std::vector<Contender> contenders;
  for (const Candidate& candidate : candidates) {
    const auto measure = [&] {
      if (!trial) trial.emplace(program, device, stream);
      return trial->measure(candidate);
    };
    contenders.push_back(
        {join(candidate.schedule, ": ", candidate.configuration), device, stream, measure});
  }
  return tune({tuned_device_name(device), program.name, tuning_signature(program)}, contenders);
}

}  // namespace tilery::detail
