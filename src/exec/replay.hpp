// Replay: runs a launch list as one CUDA graph when it is called with the same addresses and
// numbers as before, which is what a loop over a caching allocator does. A graph holds nothing but
// those, so it is right for any call that has them.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/cuda_graph.hpp"

namespace tilery::detail {

class Replay {
 public:
  explicit Replay(int device) : device_(device) {}

  /// Queues on `stream` what `enqueue` would. `key` holds all that that depends on.
  void run(std::string key, Stream stream, const std::function<void(Stream)>& enqueue);

 private:
  /// Recording takes the host about as long as this many plain runs.
  static constexpr int recording_cost = 8;
  static constexpr int most_credit = 4 * recording_cost;
  static constexpr std::size_t most_keys = 8;

  struct Entry {
    std::string key;
    std::unique_ptr<const CudaGraph> graph;
  };

  /// Null if the call should be launched kernel by kernel.
  const CudaGraph* find(std::string key, const std::function<void(Stream)>& enqueue);

  int device_;
  std::mutex mutex_;
  std::list<Entry> entries_;  ///< The most recently used first.
  /// The runs that recording may still cost. Each replay earns one back, and a run of any kind a
  /// little, so that addresses which never settle waste a bounded share of the time.
  double credit_ = most_credit;
};

}  // namespace tilery::detail
