#include "runtime/nvrtc_library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <variant>

#include "runtime/driver.hpp"
#include "runtime/message.hpp"
#include "runtime/once_map.hpp"
#include "runtime/settings.hpp"

namespace tilery::detail {
namespace {

/// Older releases fail on the tile language's C++20.
constexpr int oldest_version = 12040;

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

bool compiles_for(const Nvrtc& api, int capability) {
  int count = 0;
  api.GetNumSupportedArchs(&count);
  std::vector<int> known(static_cast<std::size_t>(count));
  api.GetSupportedArchs(known.data());
  return std::ranges::find(known, capability) != known.end();
}

/// The library, or the reason why it does not serve, which is empty if there is no such file.
std::variant<Nvrtc, std::string> open(const std::string& name, int capability) {
  // A library that is passed over must be closed, or a bare name would find it again.
  std::unique_ptr<void, int (*)(void*)> library(dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL),
                                                dlclose);
  if (library == nullptr) return access(name.c_str(), F_OK) == 0 ? dlerror() : "";
  Nvrtc api;
#define TILERY_DETAIL_ROW(name, ...)                                                    \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library.get(), "nvrtc" #name)); \
  if (api.name == nullptr) return "it has no nvrtc" #name;
  TILERY_DETAIL_NVRTC_FUNCTIONS(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW

  int major = 0;
  int minor = 0;
  api.Version(&major, &minor);
  api.info.version = 1000 * major + 10 * minor;
  if (api.info.version < oldest_version) return join(major, ".", minor, " is too old");
  if (capability > 0 && !compiles_for(api, capability)) {
    return join(major, ".", minor, " does not know sm_", capability);
  }
  link_map* map = nullptr;
  api.info.path = dlinfo(library.release(), RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : name;
  if (struct stat status; stat(api.info.path.c_str(), &status) == 0)
    api.info.bytes = status.st_size;

  // NVRTC opens its builtins by bare name, and does not look in its own folder.
  const std::string folder = api.info.path.substr(0, api.info.path.rfind('/') + 1);
  dlopen(join(folder, "libnvrtc-builtins.so.", major, ".", minor).c_str(), RTLD_LAZY | RTLD_LOCAL);
  return api;
}

Nvrtc find(int capability) {
  std::string tried;
  for (const std::string& name : candidates()) {
    const auto opened = open(name, capability);
    if (const auto* api = std::get_if<Nvrtc>(&opened)) return *api;
    const auto& reason = std::get<std::string>(opened);
    tried += join("\n  ", name, reason.empty() ? "" : join(" (", reason, ")"));
  }
  throw_error(Error::Kind::runtime,
              "GPU kernels are compiled by NVRTC, but none of release 12.4 or newer",
              capability > 0 ? join(" that knows sm_", capability) : "",
              " was found. Install the CUDA toolkit, or `pip install -U 'tilery[cuda13]'` (cuda12 "
              "for an older driver), or set TILERY_NVRTC to the library's path. Tried:",
              tried);
}

}  // namespace

const Nvrtc& nvrtc(int capability) {
  static auto& found = *new OnceMap<int, Nvrtc>;
  return found.get(capability, [&] { return find(capability); });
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
