#include "runtime/disk_cache.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstring>
#include <vector>

#include "runtime/cache_entry.hpp"
#include "runtime/files.hpp"
#include "runtime/message.hpp"
#include "runtime/settings.hpp"

namespace tilery::detail {
namespace {

std::string cache_folder() {
  if (std::string chosen = setting("TILERY_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const std::string home = setting("XDG_CACHE_HOME"); home.starts_with('/')) {
    return home + "/tilery";
  }
  const std::string home = setting("HOME");
  return home.empty() ? "" : home + "/.cache/tilery";
}

std::int64_t limit_bytes() {
  const std::string text = setting("TILERY_CACHE_MB");
  constexpr std::uint32_t default_megabytes = 512;
  std::uint32_t megabytes = default_megabytes;
  const char* end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, megabytes);
  if (!text.empty() && (read.ec != std::errc() || read.ptr != end)) {
    megabytes = default_megabytes;
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
      warn(join("TILERY_CACHE_MB must be a whole number, but is ", text, "; using ", megabytes));
    }
  }
  return std::int64_t{megabytes} << 20;
}

/// Why the folder may not be used, or "". Entries are code that this process runs, so nobody else
/// may be able to put one there.
std::string objection_to(const std::string& folder) {
  struct stat status;
  if (stat(folder.c_str(), &status) != 0) return std::strerror(errno);
  if (status.st_uid != geteuid()) return "it belongs to another user";
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return "other users may write to it";
  return "";
}

std::string entry_path(const std::string& folder, std::string_view kind, std::string_view key) {
  char digits[17];
  std::snprintf(digits, sizeof digits, "%016lx", checksum(key));
  return join(folder, "/", kind, "-", digits, ".tilery");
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

/// Returns why it failed, or "".
std::string store(const std::string& folder, const std::string& path, std::string_view bytes) {
  if (folder.empty()) return "HOME is not set";
  if (const int error = make_folders(folder)) return std::strerror(error);
  if (std::string objection = objection_to(folder); !objection.empty()) return objection;
  const int error = write_file(path, bytes);
  return error != 0 ? std::strerror(error) : "";
}

}  // namespace

std::optional<std::string> cache_read(std::string_view kind, std::string_view key) {
  const std::string folder = cache_folder();
  if (limit_bytes() == 0 || !objection_to(folder).empty()) return std::nullopt;
  const std::string path = entry_path(folder, kind, key);
  const std::optional<std::string> bytes = read_file(path);
  const std::optional<std::string_view> value = bytes ? decode_entry(*bytes, key) : std::nullopt;
  if (!value) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::string(*value);
}

void cache_write(std::string_view kind, std::string_view key, std::string_view value) {
  const std::string folder = cache_folder();
  const std::int64_t limit = limit_bytes();
  if (limit == 0) return;
  const std::string fault = store(folder, entry_path(folder, kind, key), encode_entry(key, value));
  static std::atomic_flag warned;
  if (fault.empty()) {
    evict(folder, limit);
  } else if (!warned.test_and_set()) {
    warn(join("cannot use the cache folder", folder.empty() ? "" : " ", folder, ": ", fault,
              ". Kernels are kept in memory only; set TILERY_CACHE_DIR to a folder of your own."));
  }
}

CacheUsage cache_usage() {
  CacheUsage usage = {.folder = cache_folder(), .limit_bytes = limit_bytes()};
  for (const Entry& entry : list_entries(usage.folder)) {
    ++usage.entries;
    usage.bytes += entry.bytes;
  }
  return usage;
}

void cache_clear() { evict(cache_folder(), -1); }

}  // namespace tilery::detail
