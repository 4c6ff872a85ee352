// A batch: one launch for several flat pointwise programs that have the same text. It takes each
// member's parameters, and a block first finds the member that it belongs to.
#pragma once

#include <optional>
#include <span>

#include "cuda/gpu_code.hpp"

namespace tilery::detail::emitter {

/// The program as a member, if it can be one. Those with equal listings can share a launch.
std::optional<Launch> batch_member(const Program& program);

/// How many such members fit in a kernel's parameters.
std::size_t batch_capacity(const Launch& member);

/// `first_scalars` says where each member's numbers start, among those of the launch.
Launch batch_of(std::span<const Launch> members, std::span<const int> first_scalars);

/// For the emitter: as GpuCode::define. The body may read `member`.
void define_batch(GpuCode& code, std::string name, std::string_view includes,
                  std::string_view body);

}  // namespace tilery::detail::emitter
