#include "runtime/cuda_graph.hpp"

#include <algorithm>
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

CaptureBranches::CaptureBranches(int device, Stream stream)
    : gpu_(open_gpu(device)), stream_(stream), start_(latest()) {}

CaptureBranches::Nodes CaptureBranches::latest() const {
  using Get = cu::Result (*)(Stream, int*, std::uint64_t*, cu::Graph*, void* const**, std::size_t*);
  static const auto get = reinterpret_cast<Get>(driver_function("cuStreamGetCaptureInfo"));
  const ContextScope scope(gpu_);
  int status = 0;
  void* const* nodes = nullptr;
  std::size_t count = 0;
  check(get(stream_, &status, nullptr, nullptr, &nodes, &count), doing);
  return {nodes, nodes + count};
}

void CaptureBranches::continue_from(std::span<const int> parts) {
  using Update = cu::Result (*)(Stream, void**, std::size_t, unsigned);
  static const auto update =
      reinterpret_cast<Update>(driver_function("cuStreamUpdateCaptureDependencies"));
  constexpr unsigned replace = 1;  // CU_STREAM_SET_CAPTURE_DEPENDENCIES
  Nodes nodes = parts.empty() ? start_ : Nodes();
  for (const int part : parts) {
    for (void* node : ends_[part]) {
      if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
    }
  }
  const ContextScope scope(gpu_);
  check(update(stream_, nodes.data(), nodes.size(), replace), doing);
}

void CaptureBranches::end_part() { ends_.push_back(latest()); }

}  // namespace tilery::detail
