// FusionGroup: the nodes that one kernel computes. It grows from its results back towards memory.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "graph/strided_array.hpp"
#include "plan/domain.hpp"

namespace tilery::detail {

/// Whether the node is a float sum over leading axes, of rows that one block can hold.
bool is_sum_of_rows(const Graph& graph, int node);

class FusionGroup {
 public:
  /// A node, at the element that `map` picks for each index of the domain.
  struct Use {
    int node = 0;
    int map = 0;
    bool computed = false;  ///< Otherwise it is loaded from the node's home.
    /// The uses that it reads. A lookup lists only its index. A concatenation lists -1 for each
    /// part that the kernel never reaches.
    std::vector<int> operands = {};
    int rounds = 0;          ///< The most reductions between it and a result.
    bool is_spread = false;  ///< Whether a broadcast lies between it and the nearest of those.
  };

  struct Store {
    int use = 0;
    StridedArray to;
    int map = 0;          ///< That of the use, or if it is summed, onto the sum.
    bool summed = false;  ///< Over the rows.
  };

  /// Map 0 of the domain is the one onto `root`.
  FusionGroup(const Graph& graph, int root);

  /// The use of `node` at `map`, and whether it is new.
  std::pair<int, bool> use(int node, int map);

  /// If this kernel can compute the use, shapes the domain for that and gives the map onto its
  /// operands. With a call in `epilogue_of`, it must be able to run that too, and promises to.
  std::optional<int> admit(const Use& use, int epilogue_of);

  /// False if a reduction or a scan is sure not to be admitted under a value of its size at `map`.
  [[nodiscard]] bool may_fold(int node, int map, std::int64_t row_length) const;

  /// Given the map onto a concatenation, that onto the part which starts at `start`, if any index
  /// reaches it. The other indices then stray outside the part.
  std::optional<int> part_map(int node, int map, int part, std::int64_t start);

  /// Whether `map` reaches each element of `node` once: at each index, or once a row. The rows are
  /// chosen now if they are still open and would be `row_length` long.
  bool covers(int node, int map, std::int64_t row_length);

  /// A map that lines an otherwise unrelated value up with this kernel's elements or rows.
  /// `row_length` is that of the latest reduction behind the value.
  std::optional<int> align(const Dims& shape, std::int64_t row_length = 0);

  /// Makes a new kernel one along the root's last `length` elements, before it has a reduction.
  void expect_rows(std::int64_t length);

  /// If `node`, for which `is_sum_of_rows` holds, adds up this kernel's rows, the maps onto its
  /// operand and onto itself.
  std::optional<std::pair<int, int>> align_sum_of_rows(int node);

  /// A kernel's parameters and its compile time are both limited.
  [[nodiscard]] bool is_full() const { return uses.size() > 2048 || parameters > 128; }

  int root;
  Domain domain;
  std::vector<Use> uses;
  std::vector<Store> stores;
  int parameters = 0;  ///< The arrays and numbers that it reads or writes.
  bool reduces = false;
  bool scans = false;
  bool ordered = false;  ///< Something depends on the order within a row.
  bool indexes = false;  ///< It has a lookup, a position, a check or a concatenation.
  bool closed = false;   ///< It is a call that takes no epilogue, and nothing may join it.
  int call = -1;         ///< The node whose epilogue this is.

 private:
  std::optional<int> admit_reduction(const Graph::Vertex& node, int map);
  bool admit_call(int node, int map, int through);

  /// A value whose map is known, which others of its shape can be lined up with.
  struct Anchor {
    Dims shape;
    int map = 0;
  };

  const Graph* graph_;
  std::vector<Anchor> anchors_;
  std::map<std::pair<int, int>, int> numbers_;
  std::int64_t row_spacing_ = 0;
};

}  // namespace tilery::detail
