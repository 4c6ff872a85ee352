#include "runtime/cuda_graph.hpp"

#include <map>
#include <mutex>

#include "runtime/gpu.hpp"

namespace tilery::detail {
namespace {

constexpr std::string_view doing = "recording a plan as a CUDA graph";

using Recording = std::unique_ptr<CUgraph_st, cu::Result (*)(cu::Graph)>;

/// On a stream of our own: the null stream cannot be captured, and other threads may use the
/// caller's meanwhile.
Recording record(int device, const std::function<void(Stream)>& enqueue) {
  static std::mutex mutex;
  static auto& streams = *new std::map<int, Stream>;
  const std::scoped_lock lock(mutex);
  Stream& stream = streams[device];
  if (stream == nullptr) check(driver().StreamCreate(&stream, cu::stream_non_blocking), doing);
  const auto end = [&] {
    cu::Graph graph = nullptr;
    const cu::Result result = driver().StreamEndCapture(stream, &graph);
    return std::pair(result, Recording(graph, driver().GraphDestroy));
  };
  check(driver().StreamBeginCapture(stream, cu::capture_relaxed), doing);
  try {
    enqueue(stream);
  } catch (...) {
    end();
    throw;
  }
  auto [result, graph] = end();
  check(result, doing);
  return std::move(graph);
}

}  // namespace

CudaGraph::CudaGraph(int device, const std::function<void(Stream)>& enqueue)
    : gpu_(open_gpu(device)) {
  const ContextScope scope(gpu_, ContextScope::primary);
  const RelaxedCapture relaxed;
  cu::GraphExec executable = nullptr;
  check(driver().GraphInstantiateWithFlags(&executable, record(device, enqueue).get(), 0), doing);
  executable_ = {executable, [&gpu = gpu_](cu::GraphExec finished) {
                   const ContextScope own(gpu, ContextScope::primary);
                   const RelaxedCapture unseen;
                   driver().GraphExecDestroy(finished);
                 }};
}

bool CudaGraph::serves(int device, Stream stream) {
  const Gpu& gpu = open_gpu(device);
  const ContextScope scope(gpu);
  cu::Context current = nullptr;
  driver().CtxGetCurrent(&current);
  return current == gpu.context && !is_capturing(device, stream);
}

void CudaGraph::launch(Stream stream) const {
  const ContextScope scope(gpu_);
  check(driver().GraphLaunch(executable_.get(), stream), "replaying a plan's CUDA graph");
}

}  // namespace tilery::detail
