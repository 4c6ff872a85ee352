// Reads and writes whole files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tilery::detail {

/// Nothing unless `path` is a regular file that can be read.
std::optional<std::string> read_file(const std::string& path);

/// Readers see the old file or all of the new one, which only its owner may read. Returns 0 or an
/// errno. While it is written, the file has a dot and six more characters on its name.
int write_file(const std::string& path, std::string_view bytes);

/// Makes the folder and any missing parents, open to their owner alone. Returns 0 or an errno.
int make_folders(const std::string& path);

}  // namespace tilery::detail
