// What each thread has to itself, and two ways to share work that takes uneven time.
#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include <tilery/core/arithmetic.hpp>
#include <tilery/tile/cpu/parallel.hpp>

namespace tilery::detail::evaluator {

inline constexpr int64 cache_line = 64;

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

/// In a cache line of its own: every task reads what lies around it on the stack.
struct alignas(cache_line) Counter {
  std::atomic<int64> value = 0;
};

/// Short tasks go in lots, or threads would queue for a counter.
inline int64 lot_of(int64 count, int threads) {
  return greatest<int64>(count / (16 * int64{threads}), 1);
}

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

/// [0, count) in a range for each thread. A thread works through its own, which may still be in its
/// cache from the last call, and then helps with the others. Even shares would wait for the slowest
/// thread, and on a large or shared processor some always are much slower.
class Ranges {
 public:
  Ranges(int64 count, int threads)
      : count_(count), ranges_(least(threads, most_ranges)), lot_(lot_of(count, threads)) {}

  /// Calls task(begin, end) until nothing is left. Each `thread` may call this at once.
  template <class Task>
  void work(int64 thread, const Task& task) {
    for (int64 turn = 0; turn < ranges_; ++turn) {
      const int64 range = (thread + turn) % ranges_;
      const int64 first = range * count_ / ranges_;
      const int64 end = (range + 1) * count_ / ranges_;
      std::atomic<int64>& taken = taken_[range].value;
      // Looking first leaves the cache line of a finished range shared.
      while (first + taken < end) {
        const int64 begin = first + taken.fetch_add(lot_);
        if (begin < end) task(begin, least(begin + lot_, end));
      }
    }
  }

 private:
  static constexpr int most_ranges = 64;

  int64 count_;
  int64 ranges_;
  int64 lot_;
  Counter taken_[most_ranges];
};

}  // namespace tilery::detail::evaluator
