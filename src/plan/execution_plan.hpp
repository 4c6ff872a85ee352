// ExecutionPlan: the programs that compute a graph for given arrays, in the order that they run.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <tilery/device.hpp>

#include "graph/graph.hpp"
#include "plan/program.hpp"

namespace tilery::detail {

/// Where a kernel's run-time number comes from: argument `slot`, or `value` if that is -1.
struct ScalarSource {
  int slot = -1;
  Scalar value = {};
  DType type = DType::float32;
};

/// The number as a step of compute type `type` takes it.
Number number_of(Scalar value, DType type);

struct Stage {
  Program program;
  std::vector<ScalarSource> scalars;  ///< For each of the program's slots.
  int batch = -1;  ///< If it runs at the same time as its neighbours, the first of those stages.
};

struct ExecutionPlan {
  std::vector<StridedArray> arguments;
  std::vector<StridedArray> outputs;
  std::vector<Stage> stages;
  std::vector<std::int64_t> temporaries;  ///< The bytes of each.

  [[nodiscard]] int first_temporary() const {
    return static_cast<int>(arguments.size() + outputs.size());
  }
};

/// `arguments` has an entry for each slot, and `outputs` for each of the graph's. An output whose
/// strides are left out gets those that PyTorch would give it. No output may overlap another
/// buffer, except as InPlace allows. Under a limit, some work is done in strips to keep temporaries
/// small.
ExecutionPlan plan_graph(std::string_view name, const Graph& given,
                         std::span<const StridedArray> arguments, std::vector<StridedArray> outputs,
                         Device device = {}, std::optional<std::int64_t> workspace_limit = {});

}  // namespace tilery::detail
