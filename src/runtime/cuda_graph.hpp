// Some launches, recorded as a CUDA graph, which the host can then start as one.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/driver.hpp"

namespace tilery::detail {

class CudaGraph {
 public:
  /// Records what `enqueue` puts on the stream that it is given, and runs none of it.
  CudaGraph(int device, const std::function<void(Stream)>& enqueue);

  /// Whether work for `stream` may go as a graph. It may not into another capture, nor in a green
  /// context, whose share of the GPU a recorded kernel would ignore.
  static bool serves(int device, Stream stream);

  /// The graph may be destroyed while it runs.
  void launch(Stream stream) const;

 private:
  const Gpu& gpu_;
  std::shared_ptr<CUgraphExec_st> executable_;
};

/// Lets parts of the work that a stream is capturing run side by side.
class CaptureBranches {
 public:
  CaptureBranches(int device, Stream stream);

  /// What is queued next waits for these parts alone, and for all that came before the first.
  void continue_from(std::span<const int> parts);
  /// What was queued since is the next part. They are numbered from 0.
  void end_part();

 private:
  using Nodes = std::vector<void*>;

  [[nodiscard]] Nodes latest() const;

  const Gpu& gpu_;
  Stream stream_;
  Nodes start_;
  std::vector<Nodes> ends_;
};

}  // namespace tilery::detail
