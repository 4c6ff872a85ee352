#include "runtime/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace tilery::detail {

std::optional<std::string> read_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  struct stat status;
  ssize_t count = -1;
  std::string bytes;
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
    char buffer[16384];
    while ((count = TEMP_FAILURE_RETRY(read(file, buffer, sizeof buffer))) > 0) {
      bytes.append(buffer, static_cast<std::size_t>(count));
    }
  }
  close(file);
  return count == 0 ? std::optional(std::move(bytes)) : std::nullopt;
}

int write_file(const std::string& path, std::string_view bytes) {
  std::string temporary = path + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return errno;
  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(file, bytes.data(), bytes.size()));
    if (count < 0) {
      error = errno;
    } else {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    }
  }
  if (close(file) != 0 && error == 0) error = errno;
  if (error == 0 && std::rename(temporary.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) unlink(temporary.c_str());
  return error;
}

int make_folders(const std::string& path) {
  const auto make = [&] { return mkdir(path.c_str(), 0700) == 0 || errno == EEXIST ? 0 : errno; };
  const int error = make();
  const std::size_t slash = path.rfind('/');
  if (error != ENOENT || slash == std::string::npos || slash == 0) return error;
  const int parent_error = make_folders(path.substr(0, slash));
  return parent_error != 0 ? parent_error : make();
}

}  // namespace tilery::detail
