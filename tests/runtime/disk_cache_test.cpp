// The disk cache under damage, crowding and folders that cannot be used.
#include "runtime/disk_cache.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "processes.hpp"
#include "runtime/cache_entry.hpp"
#include "runtime/files.hpp"
#include "scratch_cache.hpp"

namespace tilery::detail {
namespace {

namespace fs = std::filesystem;
using DiskCache = test::ScratchCache;

TEST_F(DiskCache, StoresByKindAndKeyInAPrivateFolder) {
  const std::string value("a\0b", 3);
  EXPECT_EQ(cache_read("cubin", "key"), std::nullopt);
  cache_write("cubin", "key", value);
  EXPECT_EQ(cache_read("cubin", "key"), value);
  EXPECT_EQ(cache_read("host", "key"), std::nullopt);
  EXPECT_EQ(cache_read("cubin", "kez"), std::nullopt);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
}

TEST(CacheEntry, NoticesEveryCutAndEveryChangedByte) {
  const std::string sound = encode_entry("key", "value");
  EXPECT_EQ(decode_entry(sound, "key"), "value");
  EXPECT_EQ(decode_entry(sound, "keyv"), std::nullopt);
  for (std::size_t i = 0; i < sound.size(); ++i) {
    std::string changed = sound;
    changed[i] ^= 0x10;
    EXPECT_EQ(decode_entry(changed, "key"), std::nullopt) << i;
    EXPECT_EQ(decode_entry(sound.substr(0, i), "key"), std::nullopt) << i;
  }
}

TEST_F(DiskCache, RebuildsADamagedEntry) {
  int made = 0;
  const auto fetch = [&] { return cache_fetch("cubin", "key", [&] { return ++made, "value"; }); };
  fetch();
  const fs::path path = *fs::directory_iterator(folder);
  for (const auto size : {fs::file_size(path) / 2, std::uintmax_t{0}}) {
    fs::resize_file(path, size);
    EXPECT_EQ(fetch(), "value");
    EXPECT_EQ(fetch(), "value");
  }
  EXPECT_EQ(made, 3);
}

TEST_F(DiskCache, EvictsTheLeastRecentlyUsedAndSparesOtherFiles) {
  setenv("TILERY_CACHE_MB", "1", 1);
  const std::string large(400'000, 'x');
  cache_write("cubin", "read again", large);
  cache_write("cubin", "forgotten", large);
  for (const auto& entry : fs::directory_iterator(folder)) {
    fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
  }
  ASSERT_EQ(write_file(folder / "notes.txt", "mine"), 0);
  ASSERT_TRUE(cache_read("cubin", "read again"));
  cache_write("cubin", "new", large);
  EXPECT_TRUE(cache_read("cubin", "read again") && cache_read("cubin", "new"));
  EXPECT_EQ(cache_usage().entries, 2);
  cache_clear();
  EXPECT_EQ(cache_usage().entries, 0);
  EXPECT_EQ(read_file(folder / "notes.txt"), "mine");
}

TEST_F(DiskCache, ALimitOfZeroTurnsItOff) {
  setenv("TILERY_CACHE_MB", "0", 1);
  cache_write("cubin", "key", "value");
  EXPECT_FALSE(fs::exists(folder));
}

TEST_F(DiskCache, TwelveProcessesNeverSeeAPartialEntry) {
  const std::string value(100'000, 'v');
  test::in_processes(12, [&](int) {
    for (int round = 0; round < 10; ++round) {
      cache_write("cubin", "key", value);
      if (cache_read("cubin", "key") != value) return false;
    }
    return true;
  });
  EXPECT_EQ(cache_usage().entries, 1);
}

/// In a child process, since the warning is given once in a process's life.
void expect_one_warning(const std::string& reason, const auto& spoil) {
  const auto run = [&] {
    spoil();
    const std::string value(10'000, 'v');
    for (const char* key : {"first", "second"}) {
      if (cache_fetch("cubin", key, [&] { return value; }) != value) _exit(1);
    }
    _exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0),
              "^tilery: warning: [^\n]*" + reason + "[^\n]*TILERY_CACHE_DIR[^\n]*\n$");
}

TEST_F(DiskCache, WarnsOnceWhenItCannotBeWritten) {
  expect_one_warning("HOME is not set", [] {
    for (const char* name : {"TILERY_CACHE_DIR", "XDG_CACHE_HOME", "HOME"}) unsetenv(name);
  });
  expect_one_warning("File too large", [] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
  });
  EXPECT_TRUE(fs::is_empty(folder));
  expect_one_warning("Not a directory", [&] {
    write_file(root / "file", "");
    setenv("TILERY_CACHE_DIR", (root / "file" / "cache").c_str(), 1);
  });
}

TEST_F(DiskCache, DistrustsAFolderThatOthersCanWrite) {
  cache_write("cubin", "first", "planted");
  fs::permissions(folder, fs::perms::all);
  expect_one_warning("other users", [] {});
}

TEST_F(DiskCache, APlainFileIsMadeAgainOnlyIfItIsDamaged) {
  int made = 0;
  const auto fetch = [&] {
    return cache_file("header", "key", [&] { return ++made, "value"; }).value();
  };
  const std::string path = fetch();
  EXPECT_EQ(read_file(fetch()), "value");
  EXPECT_EQ(made, 1);
  write_file(path, "valve");
  EXPECT_EQ(read_file(fetch()), "value");
  cache_clear();
  EXPECT_EQ(read_file(path), std::nullopt);
}

}  // namespace
}  // namespace tilery::detail
