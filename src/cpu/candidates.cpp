// The CPU back end's entry: a candidate for each tiling that can serve a program.

#include <memory>
#include <string>
#include <utility>

#include "cpu/contraction/candidates.hpp"
#include "cpu/runner.hpp"
#include "cpu/scatter_add.hpp"
#include "cpu/script.hpp"

namespace tilery::detail {

std::vector<Candidate> evaluator::list_candidates(const Program& program,
                                                  const InstructionSet& set) {
  if (program.contraction && std::holds_alternative<ScatterAdd>(*program.contraction)) {
    return {scatter_add_candidate(program)};
  }
  if (program.contraction) return list_contraction_candidates(program, set);
  const auto shared = std::make_shared<const Program>(program);
  const Routines* routines = set.routines;
  std::vector<Candidate> candidates;
  for (const Tiling& tiling : list_tilings(program)) {
    std::string configuration = "tile " + std::to_string(tiling.lines().length()) + "x" +
                                std::to_string(tiling.width().length());
    if (tiling.parts > 1) configuration += ", " + std::to_string(tiling.parts) + " parts";
    configuration += ", " + std::string(set.name);
    const auto source = [=] {
      std::string listing;
      write_script(*shared, tiling, *routines, &listing);
      return listing;
    };
    candidates.push_back({schedule_name(tiling, program), std::move(configuration), source,
                          [=] { return make_runner(*shared, tiling, *routines); }});
  }
  return candidates;
}

std::vector<Candidate> cpu_candidates(const Program& program) {
  return evaluator::list_candidates(program, evaluator::instruction_set());
}

}  // namespace tilery::detail
