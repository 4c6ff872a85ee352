// A fixture that gives each test an empty cache folder.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace tilery::test {

class ScratchCache : public testing::Test {
 protected:
  ScratchCache() {
    std::string name = testing::TempDir() + "tilery-XXXXXX";
    root = mkdtemp(name.data());
    folder = root / "made" / "cache";
    setenv("TILERY_CACHE_DIR", folder.c_str(), 1);
    unsetenv("TILERY_CACHE_MB");
  }
  ~ScratchCache() override { std::filesystem::remove_all(root); }

  std::filesystem::path root;
  std::filesystem::path folder;
};

}  // namespace tilery::test
