// Keeps the winners of tuning in the cache folder, apart from its entries: they took the user's
// time to measure, so neither eviction, clearing nor a new release removes them. Any number of
// threads and processes may share the file. A failure is never an error, only a miss.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tilery/device.hpp>

#include "runtime/tuning_text.hpp"

namespace tilery::detail {

/// What a TuningKey calls the device.
std::string tuned_device_name(Device device);

struct Timed {
  std::size_t winner = 0;
  bool lasting = true;  ///< Otherwise only this process remembers it.
};

/// The position in `candidates` of the winner for `key`: from memory, from the file, or else from
/// `time`, which gives nothing if it cannot run now. No two calls of `time` overlap, since they
/// would disturb each other.
std::optional<std::size_t> choose_winner(const TuningKey& key,
                                         const std::vector<std::string>& candidates,
                                         const std::function<std::optional<Timed>()>& time);

/// A file of an unknown format is left as it is, with one warning in a process.
void store_winner(const TuningKey& key, const std::string& winner);

struct TuningUsage {
  std::string path;
  std::size_t results = 0;
};
TuningUsage tuning_usage();

}  // namespace tilery::detail
