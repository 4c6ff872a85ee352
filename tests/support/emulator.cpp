// The fibers behind emulator.hpp, and the GPU intrinsics in terms of them.
#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "support/emulator_machine.hpp"

namespace emulator {

Machine* machine = nullptr;

namespace {

constexpr int static_bytes = 48 * 1024;

void sleep_while(const uint32& phase, uint32 stale) {
  // A thread that has thrown ends the launch, and must not be dropped halfway through unwinding.
  if (phase != stale || std::uncaught_exceptions() > 0) return;
  machine->current->awaited = &phase;
  machine->current->stale = stale;
  Fiber::pause();
}

void land(Deferred& work) {
  for (const auto& each : std::exchange(work, {})) each();
}

void thread_main() {
  try {
    machine->body();
    if (!machine->current->stores.committed.empty() ||
        !machine->current->products.committed.empty()) {
      throw std::logic_error("a thread ends while TMA or wgmma may still read shared memory");
    }
  } catch (...) {
    machine->error = std::current_exception();
  }
  machine->current->finished = true;
}

/// Always resumes the first fiber that can run, so that one warp gets as far ahead as it may.
void run_cluster(std::vector<Thread*>& fibers) {
  for (Block& block : machine->blocks) {
    std::memset(block.shared, 0xff, shared_bytes);
    std::ranges::fill(block.named, Barrier{});
  }
  for (Thread* fiber : fibers) {
    fiber->restart(thread_main);
    fiber->finished = false;
    fiber->awaited = nullptr;
    fiber->copies.clear();
    fiber->stores = fiber->products = {};
    fiber->accumulators.clear();
  }
  machine->memory_barriers.clear();
  const auto ready = [](const Thread* fiber) {
    return !fiber->finished && (fiber->awaited == nullptr || *fiber->awaited != fiber->stale);
  };
  for (auto next = fibers.begin(); next != fibers.end();) {
    machine->current = *next;
    machine->current->awaited = nullptr;
    machine->current->resume();
    if (machine->error) std::rethrow_exception(machine->error);
    const auto warp = next - (next - fibers.begin()) % 32;
    next = std::find_if(warp, warp + 32, ready);
    if (next == warp + 32) next = std::ranges::find_if(fibers, ready);
  }
  if (!std::ranges::all_of(fibers, &Thread::finished))
    throw std::logic_error("the kernel deadlocks");
}

}  // namespace

void arrive(Barrier& barrier, int expected) {
  if (++barrier.arrived == expected) barrier = {0, barrier.phase ^ 1};
}

void meet(Barrier& barrier, int expected) {
  const uint32 phase = barrier.phase;
  arrive(barrier, expected);
  sleep_while(barrier.phase, phase);
}

const tilery::detail::Array<uint64, 32>& across_warp(uint64 word) {
  const int thread = machine->current->thread;
  Warp& warp = own_block().warps[thread / 32];
  auto& words = warp.words[warp.barrier.phase];
  words[thread % 32] = word;
  meet(warp.barrier, 32);
  return words;
}

void MemoryBarrier::count(int arrivals, int64 bytes) {
  arrived += arrivals;
  bytes_due += bytes;
  if (arrived != expected || bytes_due != 0) return;
  arrived = 0;
  phase ^= 1;
}

void Groups::finish_all_but(int later) {
  for (; std::ssize(committed) > later; committed.pop_front()) land(committed.front());
}

void run(const Launch& launch, const std::function<void()>& thread) {
  tilery::detail::require(launch.dynamic_bytes <= most_dynamic_bytes, "too much shared memory");
  Machine state{launch, thread};
  machine = &state;
  static std::deque<Thread> pool;
  std::vector<Thread*> order;
  for (int i = 0; i < launch.threads * launch.cluster; ++i) {
    Thread& fiber = i < std::ssize(pool) ? pool[i] : pool.emplace_back();
    fiber.thread = i % launch.threads;
    fiber.block = i / launch.threads;
    order.push_back(&fiber);
  }
  const tilery::Grid grid = launch.grid;
  for (int64 i = 0; i < grid.x * grid.y * grid.z; ++i) {
    state.index[0] = i % grid.x;
    state.index[1] = i / grid.x % grid.y;
    state.index[2] = i / grid.x / grid.y;
    run_cluster(order);
    std::ranges::reverse(order);
  }
  machine = nullptr;
}

void load_blocks(const void* row, int count, bool transposed, uint32* words) {
  tilery::detail::require(std::bit_cast<uint64>(row) % 16 == 0, "ldmatrix: a row is misaligned");
  const auto& rows = across_warp(std::bit_cast<uint64>(row));
  const int lane = machine->current->thread % 32;
  for (int i = 0; i < 2 * count; ++i) {
    int at[] = {lane / 4, lane % 4 * 2 + i % 2};
    if (transposed) std::swap(at[0], at[1]);
    const auto* source = std::bit_cast<const uint8*>(rows[i / 2 * 8 + at[0]]);
    tilery::uint16 element = 0;
    std::memcpy(&element, source + int64{at[1]} * 2, 2);
    words[i / 2] |= uint32{element} << (i % 2 * 16);
  }
}

tilery::detail::Array<double, 4> multiply_in_warp(const Factors& factors) {
  const int lane = machine->current->thread % 32;
  Warp& warp = own_block().warps[machine->current->thread / 32];
  auto& all = warp.factors[warp.barrier.phase];
  all[lane] = factors;
  meet(warp.barrier, 32);
  tilery::detail::Array<double, 4> sums{};
  for (int i = 0; i < 4; ++i) {
    for (int k = 0; k < 32; ++k) {
      const Factors& left = all[lane / 4 * 4 + k % 16 / 4];
      const Factors& right = all[(lane % 4 * 2 + i % 2) * 4 + k % 16 / 4];
      sums[i] += left[k / 16 * 2 + i / 2][k % 4] * right[4 + k / 16][k % 4];
    }
  }
  return sums;
}

}  // namespace emulator

namespace tilery::detail::gpu {

using emulator::machine;
using emulator::own_block;

uint32 thread_index() { return machine->current->thread; }

uint32 block_index(int dimension) {
  const uint32 index = machine->index[dimension];
  return dimension == 0 ? index * machine->launch.cluster + machine->current->block : index;
}

uint32 block_count(int dimension) {
  const Grid grid = machine->launch.grid;
  return dimension == 0 ? grid.x * machine->launch.cluster : dimension == 1 ? grid.y : grid.z;
}

uint32 read_lane(uint32 word, uint32 lane) {
  return emulator::across_warp(word)[static_cast<int>(lane)];
}
uint32 swap_lanes(uint32 word, uint32 bits) { return read_lane(word, thread_index() % 32 ^ bits); }

uint64 read_in_group(uint64 word, int which, int lanes) {
  return emulator::across_warp(word)[static_cast<int>(thread_index() % 32) / lanes * lanes + which];
}

void barrier(int threads) { emulator::meet(own_block().named[0], threads); }
void block_barrier() { emulator::meet(own_block().named[1], machine->launch.threads); }
void cluster_barrier() {
  emulator::meet(machine->cluster, machine->launch.threads * machine->launch.cluster);
}

uint32 shared_address(const void* pointer) {
  return static_cast<const uint8*>(pointer) - own_block().shared;
}
void* in_block(void* shared, uint32 rank) {
  return machine->blocks.at(rank).shared + shared_address(shared);
}

// Each size is four times the last, so the smaller arrays fit before half of it.
void* shared_array(int bytes) { return own_block().shared + bytes / 2; }
uint8* dynamic_shared() { return own_block().shared + emulator::static_bytes; }
uint32 dynamic_shared_bytes() { return machine->launch.dynamic_bytes; }

void init_barrier(uint64* barrier, uint32 arrivals) {
  (machine->memory_barriers[barrier] = {}).expected = static_cast<int>(arrivals);
}
void arrive(uint64* barrier) { machine->memory_barriers.at(barrier).count(1); }
void await(uint64* barrier, uint32 parity) {
  emulator::MemoryBarrier& state = machine->memory_barriers.at(barrier);
  emulator::sleep_while(state.phase, parity);
  emulator::land(state.landings[parity]);
}

void copy_async(void* to, uint64 from, bool present, int bytes) {
  require((shared_address(to) | (present ? from : 0)) % bytes == 0, "cp.async: misaligned");
  std::memset(to, 0xff, bytes);
  machine->current->copies.emplace_back([=] {
    present ? std::memcpy(to, std::bit_cast<const void*>(from), bytes) : std::memset(to, 0, bytes);
  });
}
void arrive_after_copies(uint64* barrier) {
  emulator::MemoryBarrier& state = machine->memory_barriers.at(barrier);
  std::ranges::move(std::exchange(machine->current->copies, {}),
                    std::back_inserter(state.landings[state.phase]));
  state.count(1);
}
void finish_copies() { emulator::land(machine->current->copies); }

void write_line(const char* line) { std::puts(line); }

}  // namespace tilery::detail::gpu
