// The text of the tuning file, which docs/settings.md describes. Every later release must read it:
// tests/runtime/data/tuning-1.tsv is never edited.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::detail {

inline constexpr std::size_t most_tuning_results = 20'000;

struct TuningKey {
  std::string device;
  std::string name;
  /// A checksum of the work and its class of sizes. What goes into it must outlive a release: names
  /// and sizes, never an enumerator's number or a digest of our own code.
  std::uint64_t signature = 0;

  auto operator<=>(const TuningKey&) const = default;
};

/// Whether this release may read and extend `text`. A file that was cut within its first line is an
/// empty one.
bool is_known_tuning_format(std::string_view text);

/// The winners that `text` holds for `key`, oldest first. Work of one class may have several, since
/// not all of it has the same candidates.
std::vector<std::string> find_winners(std::string_view text, const TuningKey& key);

/// `text`, which is of a known format, with one more result. Lines that mean nothing here are kept.
std::string add_winner(std::string_view text, const TuningKey& key, std::string_view winner);

std::size_t count_tuning_results(std::string_view text);

}  // namespace tilery::detail
