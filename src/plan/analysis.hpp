// What can be said of each node of a graph before it is partitioned: how its value would lie in
// memory, and whether it is cheaper to store or to compute again.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "graph/strided_array.hpp"

namespace tilery::detail {

struct NodeLayout {
  std::optional<StridedArray> memory;  ///< For an input, and for what strides can show of one.
  Dims strides;                        ///< Those that the value has if it is stored.
  /// If that node lies in memory with its own `strides`, this one lies `offset` further on with
  /// these. Only a view has a base other than itself.
  int base = 0;
  std::int64_t offset = 0;
};

/// The layouts that eager PyTorch would give. `arguments` has an entry for each slot.
std::vector<NodeLayout> eager_layouts(const Graph& graph, std::span<const StridedArray> arguments);

/// The same, but where a call would be faster on another layout, that and what leads up to it have
/// the one that the call prefers. With `pads`, the long rows that calls read are aligned for TMA.
std::vector<NodeLayout> chosen_layouts(const Graph& graph, std::span<const StridedArray> arguments,
                                       std::span<const NodeLayout> eager, bool pads);

struct NodeCost {
  /// Where the value may be computed a second time.
  enum class Repeat : std::uint8_t { anywhere, in_one_kernel, nowhere };

  Repeat repeat = Repeat::anywhere;
  int work = 0;             ///< The steps that computing it again takes.
  bool is_slow = false;     ///< Whether computing it again takes a sine, a cosine or a power.
  bool is_heavier = false;  ///< Whether that reads several arrays, and more than its own bytes.
  /// Whether it is made from random numbers, which need positions and so fit no epilogue.
  bool draws = false;
  std::int64_t row_length = 0;  ///< Of the latest reduction that it depends on.
  bool runs_across = false;     ///< Whether that is a sum which leaves its operand's fastest axis.
  int latest_call = -1;         ///< That it is or depends on.
  int epilogue_of = -1;  ///< The call in whose kernel it has to be computed, if there is one.
  int rounds = -1;       ///< The reduction or scan of which it is the narrower form, if any.
  int rounded = -1;      ///< For a call, the first node of its epilogue that is narrower.
};

std::vector<NodeCost> costs_of(const Graph& graph, std::span<const NodeLayout> layouts);

/// The operands of a call that it reads as arrays.
std::vector<int> array_operands(const Graph& graph, const Graph::Vertex& call);

}  // namespace tilery::detail
