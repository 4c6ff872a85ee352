// The GPU's candidates for a product of matrices.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "families/matmul/cuda/blocking.hpp"
#include "families/matmul/cuda/repack.hpp"

namespace tilery::detail::emitter {

/// A program as one or more GEMMs, for any family that can put its work so.
struct GemmWork {
  std::string family;  ///< Starts the name of each schedule.
  std::vector<Portion> portions;
  std::function<Gemm(const Program&)> gemm_of;

  [[nodiscard]] Gemm gemm(const Portion& portion) const;
  [[nodiscard]] std::vector<Blocking> blockings(const Machine& machine) const;
  /// One for each blocking.
  [[nodiscard]] std::vector<Candidate> candidates(const Machine& machine) const;
  /// Those, and those of another way to do the work, with the quicker way first.
  [[nodiscard]] std::vector<Candidate> candidates(const GemmWork& other,
                                                  const Machine& machine) const;
  /// The other way is on split floats, if there are any.
  [[nodiscard]] std::vector<Candidate> candidates(const std::optional<Portion>& split,
                                                  const Machine& machine) const;
};

std::vector<Candidate> matmul_candidates(const Program& program, const Machine& machine);

}  // namespace tilery::detail::emitter
