// Sharing work among threads that run at uneven speeds.
#pragma once

#include <atomic>

#include <tilery/core/arithmetic.hpp>
#include <tilery/tile/cpu/parallel.hpp>

namespace tilery::detail {

inline constexpr int64 cache_line = 64;

/// In a cache line of its own: every task reads what lies around it on the stack.
struct alignas(cache_line) Counter {
  std::atomic<int64> value = 0;
};

/// Short tasks go in lots, or threads would queue for a counter.
inline int64 lot_of(int64 count, int threads) {
  return greatest<int64>(count / (16 * int64{threads}), 1);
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

/// As parallel_for, but a thread may call `body` many times, and helps others when it has finished.
template <class Body>
void balanced_for(int64 count, const Body& body) {
  const int threads = thread_count();
  if (threads == 1 || count <= threads) return parallel_for(count, body);
  Ranges ranges(count, threads);
  LowestFailure failure;
  parallel_for(threads, [&](int64 thread, int64 /*end*/) {
    ranges.work(thread, [&](int64 begin, int64 end) { failure.attempt(body, begin, end); });
  });
  failure.rethrow();
}

}  // namespace tilery::detail
