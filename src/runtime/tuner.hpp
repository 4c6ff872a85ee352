// The one tuner, for the library's candidates and for users' kernels: it times some ways to do the
// same work, and remembers the fastest.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tilery/core/stream.hpp>
#include <tilery/device.hpp>

#include "runtime/tuning_text.hpp"

namespace tilery::detail {

struct Contender {
  std::string label;  ///< As the tuning file names it.
  Device device;
  Stream stream = nullptr;
  /// The milliseconds that it takes, or nothing if its results are wrong.
  std::function<std::optional<double>()> measure;
};

/// The position of the winner for `key`. The best guess comes first, and wins a tie. There is no
/// answer if none is known yet and a stream is being captured, which timing would spoil.
std::optional<std::size_t> tune(const TuningKey& key, const std::vector<Contender>& contenders);

/// The time that the device spends on `work`, which a GPU must queue on `stream`.
double milliseconds_of(Device device, Stream stream, const std::function<void()>& work);

}  // namespace tilery::detail
