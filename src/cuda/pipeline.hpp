// A generated kernel with a pipeline, and what the emitters of such kernels share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cuda/gpu_code.hpp"
#include "cuda/machine.hpp"
#include "cuda/matrix.hpp"

namespace tilery::detail::emitter {

/// How many stages fit, beside the largest scratch memory of a block unless wgmma is to serve.
int stages_that_fit(const Machine& machine, int stage_bytes, bool warpgroups);

/// Whether TMA can read tiles of this array.
bool suits_tma(const StridedArray& array);

/// Whether its elements are too narrow and too scattered even for cp.async, which takes 4 bytes.
bool is_copied_singly(const StridedArray& array);

/// Collects the text and the parameters of a GpuCode.
class PipelineWriter {
 public:
  explicit PipelineWriter(const Machine& machine) : machine_(machine) {}

  Parameters& parameters() { return kernel_.parameters; }
  std::string pointer(const std::string& name, const StridedArray& array, bool writable = false);

  /// A view through a layout. `data` and `extents` are expressions.
  std::string view(const std::string& name, const std::string& data, const StridedArray& array,
                   const std::vector<std::string>& extents);

  /// A view of a matrix whose sides may each have several axes.
  std::string chained_view(const std::string& name, const std::string& data, const Side& rows,
                           const Side& columns);

  /// Such as "kernels/matmul".
  void include(const std::string& header);

  /// Adds a pipelined argument of tiles of (rows, columns), given its view and its copier.
  void add_argument(DType dtype, int rows, int columns, const std::string& view,
                    const std::string& copier);
  /// Likewise for a strided array, which TMA reads if it can. Unless it is `padded`, a tile may
  /// have anything in the rows that the array lacks.
  void add_array(const std::string& name, const StridedArray& array,
                 const std::vector<std::string>& extents, int rows, int columns, Traffic traffic,
                 bool as_tf32 = false, bool padded = true);
  /// For a product of few rows, which has that many tiles.
  void prefetch_weights(const Program& program, std::int64_t tiles);
  /// Gives the last argument its own count of stages.
  void fix_stages(int stages);
  /// For a kernel that relies on all that the language promises its users.
  void keep_languages_rules() { fenced_ = true; }
  /// What to store tiles of (rows, columns) to, so that TMA writes them, if it can.
  std::optional<std::string> tma_store(const std::string& name, const StridedArray& array,
                                       const std::vector<std::string>& extents, int rows,
                                       int columns);
  /// Likewise for an array that is known to suit TMA. One of float32 is to be added to.
  std::string tma_output(const std::string& name, const StridedArray& array,
                         const std::vector<std::string>& extents, int rows, int columns);
  /// The expression for the map's address.
  std::string add_map(MapRecipe recipe);

  /// `body` is a lambda or an object, to be called with the block and the pipelined arguments.
  GpuCode finish(const std::string& entry, const std::vector<std::string>& headers,
                 const std::string& body, int consumers, std::int64_t blocks) &&;

 private:
  std::string add_map(const StridedArray& array, Panels panels, Traffic traffic,
                      bool as_tf32 = false);

  Machine machine_;
  GpuCode kernel_;
  std::vector<std::string> arguments_;
  int last_bytes_ = 0;
  bool fenced_ = false;
  std::string includes_ = "#include <tilery/fusion/pipelined.hpp>\n";
};

}  // namespace tilery::detail::emitter
