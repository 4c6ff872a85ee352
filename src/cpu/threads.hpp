// What each thread has to itself, and the dealing of long tasks among threads.
#pragma once

#include <cstddef>
#include <vector>

#include <tilery/core/arithmetic.hpp>
#include <tilery/tile/cpu/ranges.hpp>

namespace tilery::detail::evaluator {

/// This thread's memory, which only grows: a warm call allocates nothing.
inline std::byte* thread_memory(int64 bytes) {
  struct alignas(cache_line) Line {
    std::byte bytes[cache_line];
  };
  thread_local std::vector<Line> lines;
  const auto count = static_cast<std::size_t>(divide_up(bytes, cache_line));
  if (lines.size() < count) lines = std::vector<Line>(count);
  return reinterpret_cast<std::byte*>(lines.data());
}

/// Lays arrays out one after another, each from the start of a cache line.
struct Arena {
  int64 bytes = 0;

  /// Returns the array's offset in bytes.
  template <class T>
  int64 take(int64 count) {
    const int64 offset = bytes;
    bytes += round_up(count * int64{sizeof(T)}, cache_line);
    return offset;
  }
};

/// Calls task(i) for each i in [0, count). A thread starts on the task of its own number, whose
/// data may still be in its cache from the last call, and then takes whichever is next.
template <class Task>
void deal_tasks(int64 count, int threads, const Task& task) {
  if (threads == 1) {
    for (int64 i = 0; i < count; ++i) task(i);
    return;
  }
  const int64 lot = lot_of(count, threads);
  const auto run_lot = [&](int64 index) {
    for (int64 i = index * lot; i < least(count, (index + 1) * lot); ++i) task(i);
  };
  Counter next{threads};
  parallel_for(least<int64>(count, threads), [&](int64 begin, int64 end) {
    for (int64 i = begin; i < end; ++i) run_lot(i);
    for (int64 i = next.value++; i * lot < count; i = next.value++) run_lot(i);
  });
}

/// What deal_tasks gives a thread after `index`, if all threads keep pace. It may be past the end.
inline int64 likely_next_task(int64 index, int64 count, int threads) {
  const int64 lot = lot_of(count, threads);
  return index + 1 + ((index + 1) % lot == 0 ? (threads - 1) * lot : 0);
}

}  // namespace tilery::detail::evaluator
