// The private folder that holds the disk cache and the tuning file: where it is, and whether it may
// be used. A failure is never an error.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace tilery::detail {

/// Empty if the settings give none.
std::string cache_folder();

/// 0 if nothing is to be kept on disk.
std::int64_t cache_limit_bytes();

/// Whether what `folder` holds may be read.
bool is_trusted(const std::string& folder);

/// Makes the folder if need be, and calls `write`, which returns 0 or an errno. Says whether that
/// worked; if not, warns on standard error, once in a process.
bool write_in(const std::string& folder, const std::function<int()>& write);

}  // namespace tilery::detail
