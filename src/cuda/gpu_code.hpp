// GpuCode: a generated kernel's text, and all that it is launched with.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <tilery/tile/cuda/tensor_map.hpp>

#include "cuda/parameters.hpp"

namespace tilery::detail::emitter {

/// What follows the includes of every generated kernel.
inline constexpr const char* kernel_namespaces =
    "using namespace tilery;\nusing namespace tilery::detail;\nusing namespace "
    "tilery::detail::kernels;\n\n";

/// cuTensorMapEncodeIm2col, with int for its enumerations.
using EncodeWindows = int (*)(void* map, int type, uint32 rank, const void* data,
                              const uint64* extents, const uint64* strides, const int* first_corner,
                              const int* last_corner, uint32 channels, uint32 pixels,
                              const uint32* steps, int interleave, int swizzle, int promotion,
                              int fill);

struct Encoders {
  EncodeTiled tiled = nullptr;
  EncodeWindows windows = nullptr;
};

/// How to describe one array to TMA.
struct MapRecipe {
  StridedArray array;
  std::function<TensorMap(const Encoders&, const void* data)> describe;
};

inline constexpr std::size_t most_maps = 9;

/// The kernel takes the struct of parameters, and then the tensor maps if it has any.
struct GpuCode final : Code {
  [[nodiscard]] std::string listing() const override { return source; }
  [[nodiscard]] std::shared_ptr<const Executable> load(int device) const override;
  [[nodiscard]] bool is_replayable() const override { return true; }
  [[nodiscard]] bool reports_bad_indices() const override {
    return parameters.reports_bad_indices();
  }

  /// Sets the entry and the source of a kernel that has no pipeline.
  void define(std::string name, std::string_view includes, std::string_view body, int resident = 0);

  std::string entry;
  /// Holds no extent, stride, scalar or user's name, so that many programs share it.
  std::string source;
  std::string opening;  ///< What a block does before it waits for the previous kernel.
  Parameters parameters;
  /// One for each pass, in clusters. A pipeline has one: the most blocks that have work.
  std::vector<GridSize> grids;
  int threads = 0;
  int cluster = 1;
  std::int64_t scratch_bytes = 0;
  int stage_bytes = 0;  ///< Of a pipeline's shared memory, or 0 if it has none.
  int fixed_bytes = 0;  ///< Of those of its inputs that have their own count of stages.
  std::vector<MapRecipe> maps;
};

/// A name that tells a profiler's user what a kernel does, such as tilery_rows_held_max_exp_sum.
std::string entry_name(std::string_view schedule, const Region& region);

/// `program` is what the code does, for its footprint.
Launch launch_of(GpuCode code, const Program& program, std::string schedule,
                 std::string configuration);

}  // namespace tilery::detail::emitter
