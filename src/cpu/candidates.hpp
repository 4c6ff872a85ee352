// The CPU back end's entry, and how its own kernels and the families' become candidates.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cpu/routines.hpp"
#include "plan/launch.hpp"

namespace tilery::detail::evaluator {

class CpuKernel : public Executable {
 public:
  [[nodiscard]] virtual int64 scratch_bytes() const { return 0; }
};

/// Makes a kernel for a program. If `listing` is given, it also writes its steps there for people.
using KernelMaker =
    std::function<std::unique_ptr<CpuKernel>(const Program& program, std::string* listing)>;

/// A candidate of one launch.
Candidate make_candidate(const Program& program, std::string schedule, std::string configuration,
                         KernelMaker make);

/// For any instruction set that this processor has.
std::vector<Candidate> list_candidates(const Program& program, const InstructionSet& set);

}  // namespace tilery::detail::evaluator
