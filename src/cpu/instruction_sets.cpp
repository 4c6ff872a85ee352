// Chooses among the instruction sets that the routines were compiled for.

#if defined(TILERY_X86_EXTENSIONS)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <string>

#include <tilery/core/error.hpp>

#include "cpu/dot_units.hpp"
#include "cpu/routines.hpp"
#include "runtime/settings.hpp"

// Each is the one global symbol of its object file.
extern "C" const tilery::detail::evaluator::Routines tilery_routines_baseline, tilery_routines_avx2,
    tilery_routines_avx512;
extern "C" const tilery::detail::evaluator::DotUnits tilery_routines_dot_units;

namespace tilery::detail::evaluator {
namespace {

#if defined(TILERY_X86_EXTENSIONS)
/// Its tiles, with their products of bfloat16 and of int8.
bool has_amx() {
  constexpr unsigned wanted = 1U << 22 | 1U << 24 | 1U << 25;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & wanted) == wanted;
}

/// Linux lends AMX's tiles only to a process that asks, and may refuse.
bool may_use_amx() {
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  static const bool granted = syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  return granted;
}
#endif

std::vector<InstructionSet> detect() {
  std::vector<InstructionSet> sets;
#if defined(TILERY_X86_EXTENSIONS)
  // Every processor with AVX2 and FMA also has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      if (has_amx()) sets.push_back({"amx", &tilery_routines_avx512});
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

const DotUnit* dot_unit_for([[maybe_unused]] const InstructionSet& set,
                            [[maybe_unused]] DType dtype) {
#if defined(TILERY_X86_EXTENSIONS)
  const DotUnits& units = tilery_routines_dot_units;
  const bool is_int8 = dtype == DType::int8;
  if (set.routines != &tilery_routines_avx512 || (!is_int8 && dtype != DType::bfloat16))
    return nullptr;
  if (set.name == "amx" && may_use_amx()) return is_int8 ? &units.amx_int8 : &units.amx_bfloat16;
  if (is_int8) return __builtin_cpu_supports("avx512vnni") ? &units.avx512_int8 : nullptr;
  // Intel's processors take longer over these dot products than over two FMAs.
  if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"))
    return &units.avx512_bfloat16;
#endif
  return nullptr;
}

const InstructionSet& instruction_set() {
  static const InstructionSet& chosen = choose();
  return chosen;
}

}  // namespace tilery::detail::evaluator
