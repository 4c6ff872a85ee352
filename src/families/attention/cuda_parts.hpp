// Writes the parts that attention's kernels are instantiated with.
#pragma once

#include "families/attention/cuda.hpp"

namespace tilery::detail::emitter {

class AttentionWriter {
 public:
  /// The rows of the kernel are keys if it is `by_keys`, and otherwise queries.
  AttentionWriter(const Attention& work, const AttentionTiling& tile, const Machine& machine,
                  bool by_keys = false);

  /// Adds a pipelined argument. One that is `held` has the kernel's rows.
  void pipeline(const std::string& name, const StridedArray& array, bool held);
  /// Adds one that has a number for each column. Returns its name, or "lib::Absent{}".
  std::string pipeline_row(const std::string& name, const std::optional<StridedArray>& array);
  /// What to store tiles of rows to.
  std::string target(const std::string& name, const StridedArray& array);
  /// A view of an array that has something for each row, after (batch, heads), or "lib::Absent{}".
  std::string rows_view(const std::string& name, const std::optional<StridedArray>& array,
                        bool writable = false);
  /// Of an array as it is.
  std::string view(const std::string& name, const std::optional<StridedArray>& array,
                   bool writable = false);

  std::string order();
  std::string mask();
  std::string scores();
  std::string dropout();

  /// `call` is a statement, which has the block and the pipelined arguments by their names.
  GpuCode finish(const std::string& entry, const std::string& header, const std::string& call) &&;

 private:
  Parameters& parameters() { return writer_.parameters(); }
  std::string small(const std::string& name, std::int64_t value);
  std::vector<std::string> extents(const std::string& name, const StridedArray& array);
  std::string limits();
  std::string score_function();
  [[nodiscard]] StridedArray as_scores_lie(const StridedArray& array) const;
  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::int64_t columns() const;

  const Attention& work_;
  const AttentionTiling& tile_;
  const Machine& machine_;
  bool by_keys_;
  PipelineWriter writer_;
  std::string names_;
  std::int64_t blocks_ = 0;
};

/// With an axis of extent 1 at `axis`.
StridedArray with_unit_axis(StridedArray array, int axis);

/// The (batch, heads, queries, n) arrays that the forward kernel reads or writes beside the
/// queries, by name. Heads can share a tile only if all of these let them.
std::map<std::string, StridedArray> arrays_by_query(const Attention& work);

}  // namespace tilery::detail::emitter
