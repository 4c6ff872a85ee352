#include "runtime/tuning_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>
#include <mutex>
#include <thread>

#include "runtime/cache_folder.hpp"
#include "runtime/files.hpp"
#include "runtime/message.hpp"
#include "runtime/settings.hpp"

namespace tilery::detail {
namespace {

constexpr std::size_t most_remembered = 4096;

std::string path_in(const std::string& folder) { return folder + "/tuning.tsv"; }

/// Keeps writers from dropping each other's lines. Where the file system has no locks, the worst
/// that happens is that a result is measured again.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder)
      : file_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    TEMP_FAILURE_RETRY(flock(file_, LOCK_EX));
  }
  ~FolderLock() {
    // Closing is not enough if another thread has forked meanwhile.
    flock(file_, LOCK_UN);
    close(file_);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int file_;
};

std::string stored_text() {
  const std::string folder = cache_folder();
  if (cache_limit_bytes() == 0 || !is_trusted(folder)) return "";
  return read_file(path_in(folder)).value_or("");
}

std::optional<std::size_t> stored_winner(const TuningKey& key,
                                         const std::vector<std::string>& candidates) {
  for (const std::string& winner : find_winners(stored_text(), key)) {
    const auto found = std::ranges::find(candidates, winner);
    if (found != candidates.end()) return found - candidates.begin();
  }
  return std::nullopt;
}

}  // namespace

std::string tuned_device_name(Device device) {
  if (device.is_cuda()) return model_name(device);
  static const std::string cpu =
      join(model_name(device), " x", std::thread::hardware_concurrency());
  return cpu;
}

std::optional<std::size_t> choose_winner(const TuningKey& key,
                                         const std::vector<std::string>& candidates,
                                         const std::function<std::optional<Timed>()>& time) {
  static std::mutex mutex;
  static std::map<std::pair<TuningKey, std::vector<std::string>>, std::size_t> winners;
  const std::scoped_lock lock(mutex);
  std::pair question(key, candidates);
  if (const auto known = winners.find(question); known != winners.end()) return known->second;
  std::optional<std::size_t> winner = stored_winner(key, candidates);
  if (!winner) {
    const std::optional<Timed> timed = time();
    if (!timed) return std::nullopt;
    winner = timed->winner;
    if (timed->lasting) store_winner(key, candidates[*winner]);
  }
  if (winners.size() == most_remembered) winners.clear();
  winners.emplace(std::move(question), *winner);
  return winner;
}

void store_winner(const TuningKey& key, const std::string& winner) {
  if (cache_limit_bytes() == 0) return;
  const std::string folder = cache_folder();
  write_in(folder, [&] {
    const FolderLock lock(folder);
    const std::string path = path_in(folder);
    const bool absent = access(path.c_str(), F_OK) != 0 && errno == ENOENT;
    const std::optional<std::string> text = absent ? "" : read_file(path);
    if (text && is_known_tuning_format(*text)) {
      return write_file(path, add_winner(*text, key, winner));
    }
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
      warn(join(path, " is unreadable or from a newer release, and is left as it is. Tuning ",
                "results are kept in memory only; move it, or set TILERY_CACHE_DIR."));
    }
    return 0;
  });
}

TuningUsage tuning_usage() {
  return {path_in(cache_folder()), count_tuning_results(stored_text())};
}

}  // namespace tilery::detail
