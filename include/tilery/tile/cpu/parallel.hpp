// Work shared among OpenMP's threads, which are also PyTorch's.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>

#if defined(_OPENMP)
#include <omp.h>
#include <pthread.h>
#endif

namespace tilery::detail {

#if defined(_OPENMP)
// A child of fork() inherits the state of libgomp's pool but not its threads, and its next parallel
// region would wait for them for ever. So a thread that has run one of ours ends its pool before it
// forks, and parent and child each start a new one when they need it. Another library may have
// started the pool, so our own loops are serial in any child.
inline thread_local bool has_used_pool = false;
inline bool in_forked_child = false;

inline void end_pool() {
  if (has_used_pool) has_used_pool = omp_pause_resource_all(omp_pause_soft) != 0;
}

inline const int fork_watch = pthread_atfork(end_pool, nullptr, [] { in_forked_child = true; });
#endif

/// The most threads that parallel_for would use if called now.
inline int thread_count() {
#if defined(_OPENMP)
  if (fork_watch == 0 && !in_forked_child && omp_in_parallel() == 0) return omp_get_max_threads();
#endif
  return 1;
}

/// Keeps the exception of the lowest range that throws, whichever thread runs it and when.
class LowestFailure {
 public:
  /// Calls body(begin, end), unless a lower range has thrown.
  template <class Body>
  void attempt(const Body& body, int64 begin, int64 end) {
    if (begin > failed_at_) return;
    try {
      body(begin, end);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (begin < failed_at_) {
        failed_at_ = begin;
        error_ = std::current_exception();
      }
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::atomic<int64> failed_at_ = static_cast<int64>(~uint64{0} >> 1);
  std::exception_ptr error_;
  std::mutex mutex_;
};

/// Calls body(begin, end) once a thread, on even ranges that cover [0, count). If several throw, it
/// rethrows the exception of the lowest range.
template <class Body>
void parallel_for(int64 count, const Body& body) {
#if defined(_OPENMP)
  if (count > 1 && thread_count() > 1) {
    has_used_pool = true;
    LowestFailure failure;
    // Always the whole team: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
    {
      const int64 threads = omp_get_num_threads();
      const int64 thread = omp_get_thread_num();
      const int64 begin = thread * (count / threads) + least(thread, count % threads);
      const int64 end = begin + count / threads + (thread < count % threads ? 1 : 0);
      if (begin < end) failure.attempt(body, begin, end);
    }
    failure.rethrow();
    return;
  }
#endif
  if (count > 0) body(int64{0}, count);
}

}  // namespace tilery::detail
