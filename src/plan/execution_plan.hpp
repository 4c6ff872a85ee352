// ExecutionPlan: the kernels that compute a graph for given array types.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include <tilery/device.hpp>

#include "graph/graph.hpp"
#include "plan/placement.hpp"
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

/// A call to a kernel that is not a Program.
struct ExternalCall {
  struct Array {
    Dims shape;
    Placement placement;
  };

  std::string name;
  std::vector<std::variant<Array, ScalarSource>> operands;  ///< The result is last.
};

struct ProgramCall {
  Program program;
  std::vector<ScalarSource> scalars;  ///< For each of the program's slots.
};

struct ExecutionPlan {
  std::vector<ArrayType> outputs;
  std::vector<std::variant<ProgramCall, ExternalCall>> stages;
  std::vector<std::int64_t> temporaries;  ///< Each one's offset in the workspace, in bytes.
  std::int64_t workspace_bytes = 0;
};

/// `arguments` has an entry for each slot, and `outputs` for each of the graph's. An output whose
/// strides are left out gets compact ones, in the memory order of the inputs. No output may overlap
/// another buffer, except as `runs_in_place` allows.
ExecutionPlan plan_graph(std::string_view name, const Graph& graph,
                         std::span<const ArrayType> arguments, std::vector<ArrayType> outputs,
                         Device device = {});

/// The buffer of each operand that a stage reads or writes.
std::vector<int> buffers_used(const std::variant<ProgramCall, ExternalCall>& stage);

/// Whether buffer `output` may start at the same address as buffer `input`.
bool runs_in_place(const ExecutionPlan& plan, int output, int input);

/// The bytes that a program must read and write.
std::int64_t bytes_moved(const Program& program);

}  // namespace tilery::detail
