#include "cuda/contraction/candidates.hpp"

#include <variant>

#include "cuda/contraction/attention.hpp"
#include "cuda/contraction/emit_product.hpp"
#include "cuda/contraction/reductions.hpp"
#include "cuda/contraction/repack.hpp"
#include "graph/index_map.hpp"

namespace tilery::detail::emitter {
namespace {

/// Kernels that run in turn, on one workspace.
using Kernels = std::vector<std::variant<GpuCode, PipelineKernel>>;

Candidate candidate_of(std::string schedule, std::string configuration, const Loader& load,
                       const PipelineLoader& load_pipeline, const std::function<Kernels()>& emit) {
  const auto source = [=] {
    for (const auto& kernel : emit()) {
      if (const auto* main = std::get_if<PipelineKernel>(&kernel)) return main->source;
    }
    return std::string();
  };
  const auto build = [=] {
    Kernels kernels = emit();
    return sequence(kernels.size(), [&](std::size_t i) {
      auto* main = std::get_if<PipelineKernel>(&kernels[i]);
      return main != nullptr ? load_pipeline(std::move(*main))
                             : load(std::move(std::get<GpuCode>(kernels[i])));
    });
  };
  return {std::move(schedule), std::move(configuration), source, build};
}

Kernels emit_portions(const std::vector<Portion>& portions, const Blocking& blocking,
                      const Machine& machine) {
  Kernels kernels;
  for (const auto& [copies, program, reserved] : portions) {
    for (const Program& copy : copies) kernels.emplace_back(emit_first(copy, machine, reserved));
    if (blocking.parts == 1) {
      kernels.emplace_back(emit_product(program, product_of(program), blocking, machine));
      continue;
    }
    const SplitK split = split_k(program, blocking.parts, reserved);
    kernels.emplace_back(
        emit_product(split.partial, product_of(program), blocking, machine, split.stride));
    kernels.emplace_back(emit_first(split.total, machine, split.end));
  }
  return kernels;
}

/// Whether tiles would be mostly empty, or the whole takes about as long as a pipeline's start.
bool prefers_reduction(const Product& product, const Blocking& best, const Machine& machine) {
  constexpr double terms_a_cycle = 8;
  const double terms = static_cast<double>(product.matrices() * product.rows * product.columns) *
                       static_cast<double>(product.depth);
  return product.rows == 1 || product.columns == 1 ||
         terms / (terms_a_cycle * machine.multiprocessors) < best.cycles;
}

}  // namespace

std::vector<Candidate> list_contractions(const Program& program, const Machine& machine,
                                         const Loader& load, const PipelineLoader& load_pipeline) {
  std::vector<Candidate> candidates;
  if (std::holds_alternative<Attention>(program.contraction.value())) {
    for (const AttentionTiling& tiling : attention_tilings(program, machine)) {
      const auto emit = [=] {
        Kernels kernels = {emit_attention(program, tiling, machine)};
        if (tiling.parts > 1) {
          const AttentionParts parts = attention_parts(program, tiling.parts);
          kernels.emplace_back(emit_first(parts.merge, machine, parts.end));
        }
        return kernels;
      };
      candidates.push_back(candidate_of(tiling.parts > 1 ? "attention split" : "attention",
                                        tiling.configuration(), load, load_pipeline, emit));
    }
    return candidates;
  }

  const auto portions = std::make_shared<const std::vector<Portion>>(repack(program, machine));
  const Portion& first = portions->front();
  const Product product = product_of(first.program);
  const std::vector<Blocking> blockings =
      blockings_for(first.program, product, machine, spare_bytes - first.reserved);
  const std::string name =
      std::holds_alternative<Matmul>(*program.contraction) ? "matmul" : "convolution";
  for (const Blocking& blocking : blockings) {
    candidates.push_back(candidate_of(name + (blocking.parts > 1 ? " split" : ""),
                                      blocking.configuration(), load, load_pipeline,
                                      [=] { return emit_portions(*portions, blocking, machine); }));
  }
  if (prefers_reduction(product, blockings.front(), machine)) {
    if (const std::optional<Program> sum = as_reduction(program)) {
      std::vector<Candidate> sums = list_candidates(*sum, machine, load);
      candidates.insert(candidates.begin(), sums.begin(), sums.end());
    }
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
