// FusionGroup: the nodes that one kernel computes. It grows from its results back towards memory.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "plan/domain.hpp"
#include "plan/placement.hpp"

namespace tilery::detail {

class FusionGroup {
 public:
  /// A node, at the element that `map` picks for each index of the domain.
  struct Use {
    int node = 0;
    int map = 0;
    bool computed = false;                       ///< Otherwise it is loaded from the node's home.
    std::array<int, 3> operands = {-1, -1, -1};  ///< Uses. A lookup has only its index.
  };

  struct Store {
    int use = 0;
    Placement to;
    int map = 0;          ///< That of the use, or if it is summed, onto the sum.
    bool summed = false;  ///< Over the rows.
  };

  /// Map 0 of the domain is the one onto `root`.
  FusionGroup(const Graph& graph, int root);

  /// The use of `node` at `map`, and whether it is new.
  std::pair<int, bool> use(int node, int map);

  /// If this kernel can compute `node` at `map`, shapes the domain for that and gives the map onto
  /// its operands.
  std::optional<int> admit(int node, int map);

  /// Whether `map` reaches each element of `node` once: at each index, or once a row. The rows are
  /// chosen now if they are still open and would be `row_length` long.
  bool covers(int node, int map, std::int64_t row_length);

  /// A map that lines an otherwise unrelated value up with this kernel's elements or rows.
  std::optional<int> align(const Dims& shape);

  /// If the reduction `node` adds up this kernel's rows, the maps onto its operand and onto itself.
  std::optional<std::pair<int, int>> align_sum_of_rows(int node);

  /// A kernel's parameters and its compile time are both limited.
  [[nodiscard]] bool is_full() const { return uses.size() > 2048 || parameters > 128; }

  int root;
  Domain domain;
  std::vector<Use> uses;
  std::vector<Store> stores;
  int parameters = 0;  ///< Arrays and scalars read.
  bool reduces = false;
  bool scans = false;
  bool ordered = false;  ///< Something depends on the order within a row.
  bool looks_up = false;
  int product = -1;  ///< The node of the contraction whose epilogue this is.

 private:
  std::optional<int> admit_reduction(const Graph::Vertex& node, int map);
  std::optional<int> admit_contraction(int node, int map);

  struct Frame {
    Dims shape;
    int map = 0;
  };

  const Graph* graph_;
  std::vector<Frame> frames_;
  std::map<std::pair<int, int>, int> numbers_;
  std::int64_t row_spacing_ = 0;
};

}  // namespace tilery::detail
