// Finds which of a program's candidates is fastest, and remembers it for programs of like size.
#pragma once

#include <optional>
#include <span>

#include <tilery/device.hpp>

#include "plan/launch.hpp"

namespace tilery::detail {

/// Whether TILERY_TUNE is on.
bool tunes_everything();

/// Touches no memory of the caller's. Gives nothing if the answer is not known yet and `stream` is
/// being captured, since timing would spoil the capture.
std::optional<std::size_t> tuned_choice(const Program& program,
                                        std::span<const Candidate> candidates, Device device,
                                        Stream stream);

}  // namespace tilery::detail
