#include "runtime/nvrtc_library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <optional>

#include "runtime/driver.hpp"
#include "runtime/message.hpp"
#include "runtime/settings.hpp"

namespace tilery::detail {
namespace {

struct Folders {
  std::mutex mutex;
  std::vector<std::string> paths;
};

Folders& added_folders() {
  static Folders folders;
  return folders;
}

/// The names to give dlopen, best first.
std::vector<std::string> candidates() {
  if (const std::string chosen = setting("TILERY_NVRTC"); !chosen.empty()) return {chosen};
  std::vector<std::string> prefixes;
  {
    const std::lock_guard lock(added_folders().mutex);
    for (const std::string& folder : added_folders().paths) prefixes.push_back(folder + "/");
  }
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const std::string home = setting(name); !home.empty()) prefixes.push_back(home + "/lib64/");
  }
  prefixes.emplace_back("");
  prefixes.emplace_back("/usr/local/cuda/lib64/");
  // A driver loads the cubins of its own major release and of older ones.
  const int driver_major = driver_version() / 1000;
  std::vector<std::string> names;
  for (int major = driver_major > 0 ? driver_major : 13; major >= 12; --major) {
    for (const std::string& prefix : prefixes) names.push_back(join(prefix, "libnvrtc.so.", major));
  }
  return names;
}

std::optional<Nvrtc> open(const std::string& name) {
  void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  Nvrtc api;
#define TILERY_DETAIL_ROW(name, ...)                                              \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, "nvrtc" #name)); \
  if (api.name == nullptr) return std::nullopt;
  TILERY_DETAIL_NVRTC_FUNCTIONS(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW
  int major = 0;
  int minor = 0;
  api.Version(&major, &minor);
  link_map* map = nullptr;
  api.info.version = 1000 * major + 10 * minor;
  api.info.path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : name;
  if (struct stat status; stat(api.info.path.c_str(), &status) == 0)
    api.info.bytes = status.st_size;
  // NVRTC opens its builtins by bare name, and does not look in its own folder.
  const std::string folder = api.info.path.substr(0, api.info.path.rfind('/') + 1);
  dlopen(join(folder, "libnvrtc-builtins.so.", major, ".", minor).c_str(), RTLD_LAZY | RTLD_LOCAL);
  return api;
}

Nvrtc find() {
  std::string tried;
  for (const std::string& name : candidates()) {
    if (std::optional<Nvrtc> api = open(name)) return *api;
    tried += "\n  " + name;
    // A file that is there but does not load has a reason worth reading.
    const char* reason = dlerror();
    if (reason != nullptr && access(name.c_str(), F_OK) == 0) tried += join(" (", reason, ")");
  }
  throw_error(
      Error::Kind::runtime,
      "GPU kernels are compiled by NVRTC, which was not found. Install the CUDA toolkit, or "
      "`pip install 'tilery[cuda13]'` (cuda12 for an older driver), or set TILERY_NVRTC to "
      "the library's path. Tried:",
      tried);
}

}  // namespace

const Nvrtc& nvrtc() {
  static const Nvrtc api = find();
  return api;
}

const NvrtcInfo& nvrtc_info() { return nvrtc().info; }

bool has_nvrtc() {
  try {
    nvrtc();
  } catch (const Error&) {
    return false;
  }
  return true;
}

void add_nvrtc_folders(const std::vector<std::string>& folders) {
  const std::lock_guard lock(added_folders().mutex);
  added_folders().paths.insert(added_folders().paths.end(), folders.begin(), folders.end());
}

}  // namespace tilery::detail
