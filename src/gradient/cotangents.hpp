// Cotangents: the sum of what the users of one node hand back to it. A slice hands back a part, and
// parts that lie side by side are joined rather than padded and added, so that the gradient of a
// chunked array is written once.
#pragma once

#include <vector>

#include "graph/node.hpp"

namespace tilery::detail::graph {

class Cotangents {
 public:
  void add(const Term& cotangent);
  /// Adds the cotangent that `view` hands back of its cotangent `g`.
  void add_through(const Term& view, Term g);

  /// For a node of this shape. Empty if nothing was added.
  [[nodiscard]] Term total(const Dims& shape) const;

 private:
  /// Whole but for one axis.
  struct Part {
    int axis = 0;
    std::int64_t start = 0;
    Term term;
  };

  static Term padded(std::span<const Part> parts, std::int64_t extent);

  Term whole_;
  std::vector<Part> parts_;
};

}  // namespace tilery::detail::graph
