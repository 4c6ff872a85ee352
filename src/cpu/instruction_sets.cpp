// Chooses among the instruction sets that the routines were compiled for.

#include <string>

#include <tilery/core/error.hpp>

#include "cpu/routines.hpp"
#include "runtime/settings.hpp"

// Each is the one global symbol of its object file.
extern "C" const tilery::detail::evaluator::Routines tilery_routines_baseline, tilery_routines_avx2,
    tilery_routines_avx512;

namespace tilery::detail::evaluator {
namespace {

std::vector<InstructionSet> detect() {
  std::vector<InstructionSet> sets;
#if defined(TILERY_X86_EXTENSIONS)
  // Every processor with AVX2 and FMA also has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      sets.push_back({"avx512", &tilery_routines_avx512});
    }
    sets.push_back({"avx2", &tilery_routines_avx2});
  }
#endif
  sets.push_back({"baseline", &tilery_routines_baseline});
  return sets;
}

const InstructionSet& choose() {
  const std::string wanted = setting("TILERY_CPU_ISA");
  if (wanted.empty()) return instruction_sets().front();
  std::string names;
  for (const InstructionSet& set : instruction_sets()) {
    if (set.name == wanted) return set;
    names += (names.empty() ? "" : ", ") + std::string(set.name);
  }
  throw Error(Error::Kind::value, "TILERY_CPU_ISA must name an instruction set that runs here (" +
                                      names + "), but is \"" + wanted + "\"");
}

}  // namespace

const std::vector<InstructionSet>& instruction_sets() {
  static const std::vector<InstructionSet> sets = detect();
  return sets;
}

const InstructionSet& instruction_set() {
  static const InstructionSet& chosen = choose();
  return chosen;
}

}  // namespace tilery::detail::evaluator
