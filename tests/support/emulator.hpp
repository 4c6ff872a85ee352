// Runs the GPU back end on the host, one fiber for each thread, so that its index maps, exchanges
// and pipelines are tested where there is no GPU. Fibers run as far as they can before the next one
// starts, and in the opposite order in every other block, so a missing barrier gives a wrong
// result.
#pragma once

#include <bit>
#include <functional>

#include <tilery/tile.hpp>
#include <tilery/tile/cuda/entry.hpp>

namespace emulator {

struct Launch {
  tilery::Grid grid;
  int threads = 0;
  int cluster = 1;
  int dynamic_bytes = 0;
};

/// Calls `thread` as each thread of each cluster. Throws what a thread throws, or on a deadlock.
void run(const Launch& launch, const std::function<void()>& thread);

/// Every lane of the calling warp gives `word`; returns all 32.
tilery::detail::Array<tilery::uint64, 32> across_warp(tilery::uint64 word);

template <class Arg>
const Arg& parameter(const Arg& arg) {
  return arg;
}
template <class V, class S>
tilery::detail::Streamed<V, S> parameter(const tilery::Pipelined<V, S>& tiles) {
  return {{}, tiles};
}

template <int Threads, int Cluster, int Stages, class Kernel, class... Args>
void launch(tilery::CudaTarget<Threads, Cluster, Stages> /*target*/, tilery::Grid grid,
            const Kernel& kernel, const Args&... args) {
  namespace detail = tilery::detail;
  using KernelEntry =
      detail::KernelEntry<Kernel, Threads, Cluster, detail::Plain<decltype(parameter(args))>...>;
  Launch shape{grid, KernelEntry::threads, KernelEntry::cluster};
  if constexpr (KernelEntry::stage_bytes > 0) {
    const int stages = Stages > 0 ? Stages : detail::default_stages;
    shape.dynamic_bytes = detail::pipeline_bytes(KernelEntry::stage_bytes, stages, 194 * 1024);
  }
  run(shape, [&] { KernelEntry::run(kernel, parameter(args)...); });
}

}  // namespace emulator

namespace tilery::detail::gpu {

template <int N>
Array<uint32, N> load_blocks(const void* row) {
  require(reinterpret_cast<uint64>(row) % 16 == 0, "ldmatrix: a row is misaligned");
  const auto rows = emulator::across_warp(reinterpret_cast<uint64>(row));
  const int lane = static_cast<int>(thread_index() % 32);
  Array<uint32, N> words{};
  for (int i = 0; i < 2 * N; ++i) {
    const auto* source = std::bit_cast<const uint8*>(rows[i / 2 * 8 + lane % 4 * 2 + i % 2]);
    uint16 element = 0;
    __builtin_memcpy(&element, source + int64{lane / 4} * 2, 2);
    words[i / 2] |= uint32{element} << (i % 2 * 16);
  }
  return words;
}

template <class T>
void warp_mma(float* d, Array<uint32, 4> a, Array<uint32, 2> b) {
  const int lane = static_cast<int>(thread_index() % 32);
  const auto right = emulator::across_warp(b[0] | uint64{b[1]} << 32);
  for (int half = 0; half < 2; ++half) {
    const auto left = emulator::across_warp(a[half] | uint64{a[half + 2]} << 32);
    for (int i = 0; i < 32; ++i) {
      const int column = i / 16;
      const int k = i % 16;
      const auto element = [&](uint64 words) {
        return unpack<T>(static_cast<uint32>(words >> (k / 8 * 32)), k % 2);
      };
      d[2 * half + column] += element(left[lane / 4 * 4 + k % 8 / 2]) *
                              element(right[(lane % 4 * 2 + column) * 4 + k % 8 / 2]);
    }
  }
}

}  // namespace tilery::detail::gpu
