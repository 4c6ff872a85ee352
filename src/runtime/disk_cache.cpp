#include "runtime/disk_cache.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "runtime/cache_entry.hpp"
#include "runtime/cache_folder.hpp"
#include "runtime/files.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

std::string entry_path(const std::string& folder, std::string_view kind, std::string_view key) {
  return join(folder, "/", kind, "-", hexadecimal(checksum(key)), ".tilery");
}

struct Entry {
  std::pair<std::int64_t, std::int64_t> used;
  std::string path;
  std::int64_t bytes = 0;
};

/// Those left half-written by a process that died are listed too, so they are evicted in their
/// turn.
std::vector<Entry> list_entries(const std::string& folder) {
  std::vector<Entry> entries;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return entries;
  while (const dirent* item = readdir(listing)) {
    struct stat status;
    if (fnmatch("*-????????????????.tilery*", item->d_name, 0) == 0 &&
        fstatat(dirfd(listing), item->d_name, &status, 0) == 0) {
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                         join(folder, "/", item->d_name),
                         status.st_size});
    }
  }
  closedir(listing);
  return entries;
}

/// Keeps the most recently used entries that fit.
void evict(const std::string& folder, std::int64_t room) {
  std::vector<Entry> entries = list_entries(folder);
  std::ranges::sort(entries, std::greater(), &Entry::used);
  for (const Entry& entry : entries) {
    room -= entry.bytes;
    if (room < 0) unlink(entry.path.c_str());
  }
}

}  // namespace

std::optional<std::string> cache_read(std::string_view kind, std::string_view key) {
  const std::string folder = cache_folder();
  if (cache_limit_bytes() == 0 || !is_trusted(folder)) return std::nullopt;
  const std::string path = entry_path(folder, kind, key);
  const std::optional<std::string> bytes = read_file(path);
  const std::optional<std::string_view> value = bytes ? decode_entry(*bytes, key) : std::nullopt;
  if (!value) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::string(*value);
}

void cache_write(std::string_view kind, std::string_view key, std::string_view value) {
  const std::string folder = cache_folder();
  const std::int64_t limit = cache_limit_bytes();
  const auto write = [&] {
    return write_file(entry_path(folder, kind, key), encode_entry(key, value));
  };
  if (limit > 0 && write_in(folder, write)) evict(folder, limit);
}

std::optional<std::string> cache_file(std::string_view kind, std::string_view key,
                                      const std::function<std::string()>& make) {
  const std::string folder = cache_folder();
  if (cache_limit_bytes() == 0 || !write_in(folder, [] { return 0; })) return std::nullopt;
  // An ordinary entry holds the file's checksum.
  const std::string path = entry_path(folder, join(kind, "file"), key);
  if (cache_read(kind, key) == hexadecimal(checksum(read_file(path).value_or("")))) {
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    return path;
  }
  const std::string value = make();
  if (!write_in(folder, [&] { return write_file(path, value); })) return std::nullopt;
  cache_write(kind, key, hexadecimal(checksum(value)));
  return path;
}

CacheUsage cache_usage() {
  CacheUsage usage = {.folder = cache_folder(), .limit_bytes = cache_limit_bytes()};
  for (const Entry& entry : list_entries(usage.folder)) {
    ++usage.entries;
    usage.bytes += entry.bytes;
  }
  return usage;
}

void cache_clear() { evict(cache_folder(), -1); }

}  // namespace tilery::detail
