#include "runtime/cache_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <cstring>

#include "runtime/files.hpp"
#include "runtime/message.hpp"
#include "runtime/settings.hpp"

namespace tilery::detail {
namespace {

/// Why the folder may not be used, or "". Entries are code that this process runs, so nobody else
/// may be able to put one there.
std::string objection_to(const std::string& folder) {
  struct stat status;
  if (stat(folder.c_str(), &status) != 0) return std::strerror(errno);
  if (status.st_uid != geteuid()) return "it belongs to another user";
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return "other users may write to it";
  return "";
}

/// Returns why it failed, or "".
std::string attempt(const std::string& folder, const std::function<int()>& write) {
  if (folder.empty()) return "HOME is not set";
  if (const int error = make_folders(folder)) return std::strerror(error);
  if (std::string objection = objection_to(folder); !objection.empty()) return objection;
  const int error = write();
  return error != 0 ? std::strerror(error) : "";
}

}  // namespace

std::string cache_folder() {
  if (std::string chosen = setting("TILERY_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const std::string home = setting("XDG_CACHE_HOME"); home.starts_with('/')) {
    return home + "/tilery";
  }
  const std::string home = setting("HOME");
  return home.empty() ? "" : home + "/.cache/tilery";
}

std::int64_t cache_limit_bytes() {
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

bool is_trusted(const std::string& folder) { return objection_to(folder).empty(); }

bool write_in(const std::string& folder, const std::function<int()>& write) {
  const std::string fault = attempt(folder, write);
  static std::atomic_flag warned;
  if (!fault.empty() && !warned.test_and_set()) {
    warn(join("cannot use the cache folder", folder.empty() ? "" : " ", folder, ": ", fault,
              ". Kernels are kept in memory only; set TILERY_CACHE_DIR to a folder of your own."));
  }
  return fault.empty();
}

}  // namespace tilery::detail
