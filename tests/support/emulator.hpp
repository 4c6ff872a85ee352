// Runs the GPU back end on the host, one fiber for each thread, so that its index maps, exchanges
// and pipelines are tested where there is no GPU. Fibers run as far as they can before the next one
// starts, and in the opposite order in every other block, so a missing barrier gives a wrong
// result. Asynchronous copies spoil their target at once, and land only when someone waits.
// The GPU has the features of sm_80 and clusters, unless emulator_hopper.hpp comes first.
#pragma once

#include <functional>

#include <tilery/tile.hpp>
#include <tilery/tile/cuda/entry.hpp>

namespace emulator {

/// What a wgmma descriptor can reach, less the static shared memory.
constexpr int most_dynamic_bytes = (256 - 48) * 1024;

struct Launch {
  tilery::Grid grid;
  int threads = 0;
  int cluster = 1;
  int dynamic_bytes = 0;
};

/// Calls `thread` as each thread of each cluster. Throws what a thread throws, or on a deadlock.
void run(const Launch& launch, const std::function<void()>& thread);

/// ldmatrix, for `count` blocks.
void load_blocks(const void* row, int count, bool transposed, tilery::uint32* words);

/// The one to four numbers in each of a lane's registers for mma.sync: four of a, then two of b.
using Factors = tilery::detail::Array<tilery::detail::Array<double, 4>, 6>;
/// The calling lane's four elements of the product.
tilery::detail::Array<double, 4> multiply_in_warp(const Factors& factors);

/// cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col, for the emulated TMA.
int encode_tiled(void* map, int type, tilery::uint32 rank, const void* data,
                 const tilery::uint64* extents, const tilery::uint64* strides,
                 const tilery::uint32* box, const tilery::uint32* steps, int interleave,
                 int swizzle, int promotion, int fill);
int encode_im2col(void* map, int type, tilery::uint32 rank, const void* data,
                  const tilery::uint64* extents, const tilery::uint64* strides, const int* first,
                  const int* last, tilery::uint32 channels, tilery::uint32 pixels,
                  const tilery::uint32* steps, int interleave, int swizzle, int promotion,
                  int fill);

template <int Threads, int Cluster, int Stages, class Kernel, class... Args>
void launch(tilery::CudaTarget<Threads, Cluster, Stages> /*target*/, tilery::Grid grid,
            const Kernel& kernel, const Args&... args) {
  namespace detail = tilery::detail;
  using KernelEntry = detail::KernelEntry<Kernel, Threads, Cluster,
                                          detail::Plain<decltype(detail::streamed(args))>...>;
  Launch shape{grid, KernelEntry::threads, KernelEntry::cluster};
  if constexpr (KernelEntry::pipelined) {
    const int stages = Stages > 0 ? Stages : detail::default_stages;
    shape.dynamic_bytes = detail::pipeline_bytes(KernelEntry::demands, stages, most_dynamic_bytes);
  }
  if constexpr (KernelEntry::pairs && detail::gpu::has_multicast) {
    shape.cluster = 2;
    shape.grid.x /= 2;
  }
  const auto enter = [&](const auto&... parameters) {
    run(shape, [&] { KernelEntry::run(kernel, parameters...); });
  };
  const auto encoder = [] { return &encode_tiled; };
  enter(detail::described(detail::streamed(args), detail::gpu::has_tma ? 90 : 80, encoder)...);
}

}  // namespace emulator

namespace tilery::detail::gpu {

template <int N, bool Transposed>
Array<uint32, N> load_blocks(const void* row) {
  Array<uint32, N> words{};
  emulator::load_blocks(row, N, Transposed, words.items);
  return words;
}

template <class T>
void warp_mma(MatrixSum<T>* d, Array<MatrixWord<T>, 4> a, Array<MatrixWord<T>, 2> b) {
  emulator::Factors factors{};
  for (int w = 0; w < 6; ++w) {
    const MatrixWord<T> word = w < 4 ? a[w] : b[w - 4];
    if constexpr (is_same<T, double>) {
      factors[w] = {{word}};
    } else if constexpr (is_same<T, float>) {
      factors[w] = {{bit_cast<float>(word & ~0x1fffU)}};
    } else if constexpr (is_integer<T>) {
      for (int i = 0; i < 4; ++i) factors[w][i] = static_cast<T>(word >> 8 * i);
    } else {
      factors[w] = {{unpack<T>(word, 0), unpack<T>(word, 1)}};
    }
  }
  const Array<double, 4> products = emulator::multiply_in_warp(factors);
  for (int i = 0; i < 4; ++i) d[i] = static_cast<MatrixSum<T>>(d[i] + products[i]);
}

}  // namespace tilery::detail::gpu
