// Names each blocking of a product, and each tiling of attention.

#include "cpu/contraction/candidates.hpp"

#include <memory>
#include <string>
#include <utility>

#include "cpu/contraction/attention.hpp"
#include "cpu/contraction/matmul.hpp"

namespace tilery::detail::evaluator {

std::vector<Candidate> list_contraction_candidates(const Program& program,
                                                   const InstructionSet& set) {
  const auto shared = std::make_shared<const Program>(program);
  const Routines* routines = set.routines;
  std::vector<Candidate> candidates;
  const auto add = [&](const std::string& tiling, const auto& choice, auto make) {
    const auto source = [=] {
      std::string listing;
      make(*shared, choice, *routines, &listing);
      return listing.empty() ? "the sums build up in the output\n" : listing;
    };
    candidates.push_back({tiling, choice.describe() + ", " + std::string(set.name), source,
                          [=] { return make(*shared, choice, *routines, nullptr); }});
  };

  const int64 words = size_of(program.steps[0].type) / size_of(DType::float32);
  const int64 lanes = routines->float32_contractions->lanes / words;
  if (const auto* attention = std::get_if<Attention>(&*program.contraction)) {
    for (const AttentionTiling& tiling : list_tilings(*attention, lanes))
      add(tiling.is_decoding ? "attention decoding" : "attention tiled", tiling, make_attention);
    return candidates;
  }
  const auto* matmul = std::get_if<Matmul>(&*program.contraction);
  const Factors factors = matmul != nullptr
                              ? factors_of(*matmul)
                              : factors_of(std::get<Convolution>(*program.contraction));
  constexpr const char* methods[] = {" packed", " dots", " streamed"};
  for (const Blocking& blocking : list_blockings(
           program, factors, lanes, routines->float32_contractions->panel_width / words)) {
    add(std::string(matmul != nullptr ? "matmul" : "convolution") +
            methods[static_cast<int>(blocking.method)],
        blocking, make_matmul);
  }
  return candidates;
}

}  // namespace tilery::detail::evaluator
