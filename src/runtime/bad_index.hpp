// How a bad index is reported. A kernel on a GPU cannot throw, so it writes the index and its rule
// to a few bytes of the host's memory. Each later call or wait looks there, which costs one load.
#pragma once

#include <cstdint>
#include <string_view>

#include <tilery/core/stream.hpp>

namespace tilery::detail {

/// An index must lie in [low, high), where `low` is 0 or -high.
struct IndexRule {
  std::int64_t label = 0;  ///< Names the operator and its parameter. 0 is no rule at all.
  std::int64_t low = 0;
  std::int64_t high = 0;

  /// The names must last as long as the process.
  static IndexRule of(std::string_view function, std::string_view parameter, std::int64_t extent,
                      bool counts_from_end);

  /// The whole rule in one word, which is never 0. A kernel writes this, then the index.
  [[nodiscard]] std::int64_t code() const;

  /// Throws unless the index obeys it.
  void require(std::int64_t index) const;
};

/// Where the kernels of a GPU write: two int64, aligned to 16, at an address that the host shares.
void* bad_index_record(int device);

/// Throws if a kernel has met a bad index since the last time that this threw.
void report_bad_index(int device, Stream stream);

}  // namespace tilery::detail
