// A Matmul whose two warpgroups take its block's tiles in turn. One has the tensor cores to itself
// while the other runs its epilogue, which a short K would otherwise leave them waiting for.
#pragma once

#include <tilery/fusion/pipelined.hpp>
#include <tilery/kernels/matmul.hpp>

namespace tilery::detail::kernels {

/// The main loop is an Accumulate, and the epilogue moves nothing between warps.
template <class Kernel>
struct PingPongMatmul {
  Kernel matmul;

  TILERY_KERNEL void operator()(Block<IdleContext> block, const auto& a, const auto& b) const {
    matmul(block, a, b);
  }

  template <class ThreadGroup>
  TILERY_KERNEL void operator()(Block<GpuContext<ThreadGroup>> block, const auto& a,
                                const auto& b) const {
    // Read through a shuffle, so that the compiler knows it to be the same across the warp.
    const uint32 team = gpu::read_lane(gpu::thread_index() / warpgroup_size, 0);
    if (team == 1) gpu::give_turn(0);
    const auto own_jobs = [&](const auto& /*block*/, const auto& f) {
      uint32 owner = 0;
      matmul.order(block, [&](const auto& job) {
        if (owner == team) {
          f(job);
        } else {
          a.ring_->skip(job.end_step - job.first_step);
          b.ring_->skip(job.end_step - job.first_step);
        }
        owner ^= 1;
      });
    };
    // A slot's barrier tells only odd laps from even ones, so a team must not even wait for its
    // first step until the other has had its last.
    const auto in_turn = [&](const auto& /*block*/, const auto& zeros, const auto& job,
                             const auto& left, const auto& right) {
      auto sum = async_sum(zeros);
      gpu::await_turn(team);
      matmul.loop.start(sum, job, left, right);
      gpu::give_turn(1 - team);
      return sum.wait();
    };
    lib::Matmul{own_jobs, matmul.left, matmul.right, in_turn, matmul.epilogue}(block, a, b);
  }
};
template <class Kernel>
PingPongMatmul(Kernel) -> PingPongMatmul<Kernel>;

template <class Kernel>
inline constexpr int teams_of<PingPongMatmul<Kernel>> = 2;

}  // namespace tilery::detail::kernels
