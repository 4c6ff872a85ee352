#include "cpu/candidates.hpp"

#include <utility>

#include "cpu/runner.hpp"
#include "cpu/script.hpp"
#include "graph/family.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::evaluator {
namespace {

/// Nothing is compiled for a CPU, so the kernel is made at once.
struct CpuCode final : Code {
  CpuCode(std::shared_ptr<const Program> given, KernelMaker maker)
      : program(std::move(given)), make(std::move(maker)), kernel(make(*program, nullptr)) {}

  [[nodiscard]] std::string listing() const override {
    std::string text;
    make(*program, &text);
    return text;
  }
  [[nodiscard]] std::shared_ptr<const Executable> load(int /*device*/) const override {
    return kernel;
  }

  std::shared_ptr<const Program> program;
  KernelMaker make;
  std::shared_ptr<const CpuKernel> kernel;
};

}  // namespace

Candidate make_candidate(const Program& program, std::string schedule, std::string configuration,
                         KernelMaker make) {
  auto launches = [=, own = std::make_shared<const Program>(program), make = std::move(make)] {
    const auto code = std::make_shared<const CpuCode>(own, make);
    return std::vector<Launch>{{.schedule = schedule,
                                .configuration = configuration,
                                .footprint = footprint_of(*own),
                                .scratch_bytes = code->kernel->scratch_bytes(),
                                .code = code}};
  };
  return {std::move(schedule), std::move(configuration), std::move(launches)};
}

std::vector<Candidate> list_candidates(const Program& program, const InstructionSet& set) {
  if (program.call) return program.call->family->cpu_candidates(program, set);
  std::vector<Candidate> candidates;
  for (const Tiling& tiling : list_tilings(program)) {
    const auto make = [tiling, routines = set.routines](const Program& own, std::string* listing) {
      if (listing != nullptr) write_script(own, tiling, *routines, listing);
      return make_runner(own, tiling, *routines);
    };
    candidates.push_back(make_candidate(
        program, schedule_name(tiling, program),
        join("tile ", tiling.lines().length(), "x", tiling.width().length(),
             tiling.parts > 1 ? join(", ", tiling.parts, " parts") : "", ", ", set.name),
        make));
  }
  return candidates;
}

}  // namespace tilery::detail::evaluator
