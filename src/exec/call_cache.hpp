// The cache from what a call looks like to its compiled kernels. It is bounded, drops the least
// recently used entry first, and may be used from any thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "exec/caller.hpp"

namespace tilery::detail {

class CompiledCall;

inline constexpr std::size_t call_cache_capacity = 4096;

/// Everything in a call that its kernels depend on: not addresses, and not the values of numbers.
/// Valid until this thread's next use.
std::string_view call_key(std::int64_t owner, std::span<const Argument> arguments,
                          std::span<const Tensor> outs);

std::shared_ptr<const CompiledCall> find_call(std::string_view key);
void remember_call(std::string key, std::shared_ptr<const CompiledCall> compiled);
std::size_t cached_call_count();

}  // namespace tilery::detail
