// The emulated GPU's state, which the files that implement its instructions share.
#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "support/emulator.hpp"
#include "support/fiber.hpp"

namespace emulator {

using tilery::int64;
using tilery::uint32;
using tilery::uint64;
using tilery::uint8;

constexpr int shared_bytes = 256 * 1024;

/// Asynchronous work, which is done as late as the hardware could do it.
using Deferred = std::vector<std::function<void()>>;

struct Barrier {
  int arrived = 0;
  uint32 phase = 0;
};

/// An mbarrier. A phase ends when all have arrived and all the bytes that they expect have come.
struct MemoryBarrier : Barrier {
  int expected = 0;
  int64 bytes_due = 0;
  Deferred landings[2];  ///< The copies that each parity of phase stands for.

  void count(int arrivals, int64 bytes = 0);
};

struct Warp {
  Barrier barrier;
  tilery::detail::Array<uint64, 32> words[2];  // By phase, so that one wait a shuffle is enough.
  Factors factors[2][32];
};

struct Block {
  alignas(1024) uint8 shared[shared_bytes];
  Barrier named[16];
  Warp warps[32];
};

/// Work that a thread has started in groups, and waits for in the same order.
struct Groups {
  Deferred open;
  std::deque<Deferred> committed;

  void commit() { committed.push_back(std::exchange(open, {})); }
  void finish_all_but(int later);
};

struct Thread : Fiber {
  int thread = 0;
  int block = 0;
  bool finished = false;
  const uint32* awaited = nullptr;  // It can go on once this differs from `stale`.
  uint32 stale = 0;
  Deferred copies;  // These have started, and are not yet tied to a barrier.
  Groups stores;
  Groups products;
  /// The true values of the accumulators that products are running on.
  std::map<void*, std::weak_ptr<std::vector<uint32>>> accumulators;
};

struct Machine {
  const Launch& launch;
  const std::function<void()>& body;
  std::vector<Block> blocks = std::vector<Block>(launch.cluster);
  std::map<const void*, MemoryBarrier> memory_barriers{};
  Barrier cluster{};
  uint32 index[3] = {};
  Thread* current = nullptr;
  std::exception_ptr error{};
};

extern Machine* machine;

inline Block& own_block() { return machine->blocks[machine->current->block]; }

void arrive(Barrier& barrier, int expected);
void meet(Barrier& barrier, int expected);

/// Every lane of the calling warp gives `word`; returns all 32.
const tilery::detail::Array<uint64, 32>& across_warp(uint64 word);

/// The 32-, 64- and 128-byte swizzles, as TMA and wgmma apply them to an address.
inline uint32 swizzled(uint32 address, uint32 width) {
  return address ^ (address / 128 % (width / 16) * 16);
}

}  // namespace emulator
