// Reads the environment variables that docs/settings.md lists, and warns about them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace tilery::detail {

/// Empty if the variable is not set.
inline std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline void warn(const std::string& text) {
  std::fprintf(stderr, "tilery: warning: %s\n", text.c_str());
}

}  // namespace tilery::detail
