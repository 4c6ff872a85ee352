// Lets a family write part of its work as a graph, and have the planner make programs of it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "plan/execution_plan.hpp"
#include "plan/launch.hpp"

namespace tilery::detail {

/// Work on some of a program's arrays, or on arrays in its scratch memory. An output may be the
/// very same array as an input that only pointwise steps read.
struct Subgraph {
  struct BackEnd {
    Device device;
    /// For a program whose scratch memory starts `reserved` bytes into the family's.
    std::function<std::vector<Candidate>(const Program&, std::int64_t reserved)> list;
  };

  std::string name;
  std::vector<StridedArray> inputs;
  std::vector<StridedArray> outputs;
  /// From a term for each input to one for each output.
  std::function<std::vector<Term>(std::span<const Term>)> build;

  /// Each of its programs runs by its first candidate. The first `reserved` bytes of the scratch
  /// memory are the family's own.
  void append_launches(std::vector<Launch>& launches, const BackEnd& back_end,
                       std::int64_t reserved) const;
  /// For pointwise work with no run-time number: its one program, on the arrays as they were given.
  [[nodiscard]] Program only_program() const;
};

}  // namespace tilery::detail
