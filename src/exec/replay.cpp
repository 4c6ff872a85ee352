#include "exec/replay.hpp"

#include <algorithm>

namespace tilery::detail {

void Replay::run(std::string key, Stream stream, const std::function<void(Stream)>& enqueue) {
  if (!CudaGraph::serves(device_, stream)) return enqueue(stream);
  std::unique_lock lock(mutex_);
  // The driver lets only one thread at a time use a graph.
  if (const CudaGraph* graph = find(std::move(key), enqueue)) return graph->launch(stream);
  lock.unlock();
  enqueue(stream);
}

const CudaGraph* Replay::find(std::string key, const std::function<void(Stream)>& enqueue) {
  const auto known = std::ranges::find(entries_, key, &Entry::key);
  const bool replays = known != entries_.end() && known->graph;
  credit_ = std::min<double>(credit_ + (replays ? 1 : 0.05), most_credit);
  if (known == entries_.end()) {
    entries_.push_front({std::move(key), nullptr});
    if (entries_.size() > most_keys) entries_.pop_back();
    return nullptr;
  }
  entries_.splice(entries_.begin(), entries_, known);
  if (!replays && credit_ >= recording_cost) {
    credit_ -= recording_cost;
    known->graph = std::make_unique<const CudaGraph>(device_, enqueue);
  }
  return known->graph.get();
}

}  // namespace tilery::detail
