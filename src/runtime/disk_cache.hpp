// A store of what can be made again, such as compiled kernels, that outlives the process.
// Any number of threads and processes may share it. A failure is never an error, only a miss.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tilery::detail {

/// `kind` is a lower-case word, such as "cubin". `key` is any text, and must hold
/// everything that the value depends on.
std::optional<std::string> cache_read(std::string_view kind, std::string_view key);

/// If the folder cannot be written, warns on standard error, once in a process.
void cache_write(std::string_view kind, std::string_view key, std::string_view value);

/// The stored value, or else what `make` returns, which is then stored.
std::string cache_fetch(std::string_view kind, std::string_view key, const auto& make) {
  if (std::optional<std::string> stored = cache_read(kind, key)) return *std::move(stored);
  std::string value = make();
  cache_write(kind, key, value);
  return value;
}

/// The path of a plain file that holds the value, for another program to read, or nothing if the
/// cache cannot keep it. The file may be evicted at any time.
std::optional<std::string> cache_file(std::string_view kind, std::string_view key,
                                      const std::function<std::string()>& make);

struct CacheUsage {
  std::string folder;  ///< Empty if the settings give none.
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
  std::int64_t limit_bytes = 0;
};
CacheUsage cache_usage();

/// Removes the cache's own files and nothing else.
void cache_clear();

}  // namespace tilery::detail
