// A generated kernel with a pipeline, and what the emitters of such kernels share.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tilery/tile/cuda/tensor_map.hpp>

#include "cuda/emit.hpp"

namespace tilery::detail::emitter {

/// What the choice of a pipeline needs to know of a GPU.
struct Machine : Hardware {
  int shared_bytes = 0;  ///< The most for one block.

  [[nodiscard]] bool has_tma() const { return compute_capability >= 90; }
  [[nodiscard]] bool has_warpgroups_for(DType dtype) const {
    return compute_capability == 90 && size_of(dtype) == 2;
  }
  /// How many stages fit, beside the largest scratch memory unless wgmma is to serve.
  [[nodiscard]] int stages(int stage_bytes, bool warpgroups) const;
};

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

/// How a call makes the tensor map of one factor.
struct MapRecipe {
  Factor factor;
  std::function<TensorMap(const Encoders&, const void* data)> describe;
};

/// Its parameters are the struct, and then the maps if it has any. Its one grid is the most blocks
/// that have work; fewer do the same work.
struct PipelineKernel : GpuCode {
  int stage_bytes = 0;
  std::vector<MapRecipe> maps;
};

inline constexpr std::size_t most_maps = 4;

/// Whether TMA can read tiles of this array.
bool suits_tma(const Factor& factor);

/// Collects the text and the parameters of a PipelineKernel.
class PipelineWriter {
 public:
  explicit PipelineWriter(const Machine& machine) : machine_(machine) {}

  Parameters& parameters() { return kernel_.parameters; }
  std::string pointer(const std::string& name, const Factor& array, bool writable = false);

  /// A view through a layout. `data` and `extents` are expressions.
  std::string view(const std::string& name, const std::string& data, const Factor& array,
                   const std::vector<std::string>& extents);

  /// Adds a pipelined argument of tiles of (rows, columns), given its view and its copier.
  void add_argument(DType dtype, int rows, int columns, const std::string& view,
                    const std::string& copier);
  /// Likewise for a strided array, which TMA reads if it can.
  void add_array(const std::string& name, const Factor& array,
                 const std::vector<std::string>& extents, int rows, int columns, Traffic traffic,
                 bool as_tf32 = false);
  /// What to store tiles of (rows, columns) to, so that TMA writes them, if it can.
  std::optional<std::string> tma_store(const std::string& name, const Factor& array,
                                       const std::vector<std::string>& extents, int rows,
                                       int columns);
  /// The expression for the map's address.
  std::string add_map(MapRecipe recipe);

  /// `body` is a lambda of the block and the pipelined arguments.
  PipelineKernel finish(const std::string& name, const std::vector<std::string>& headers,
                        const std::string& body, int consumers, std::int64_t blocks) &&;

 private:
  std::string add_map(const Factor& array, Panels panels, Traffic traffic, bool as_tf32 = false);

  Machine machine_;
  PipelineKernel kernel_;
  std::string arguments_;
};

}  // namespace tilery::detail::emitter
