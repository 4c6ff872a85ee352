// The GPU back end's entry. It needs no device: a candidate is text and numbers until it is loaded.
#pragma once

#include <vector>

#include "cuda/machine.hpp"
#include "plan/launch.hpp"

namespace tilery::detail::emitter {

std::vector<Candidate> list_candidates(const Program& program, const Machine& machine);

/// The first candidate of a helper program, which has no call and no summed output. The first
/// `reserved` bytes of the scratch memory are an earlier kernel's.
Launch helper_launch(const Program& program, Machine machine, std::int64_t reserved);

}  // namespace tilery::detail::emitter
