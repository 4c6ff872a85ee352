#include "runtime/kernel/host_compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <vector>

#include "runtime/cache_folder.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/embedded.hpp"
#include "runtime/files.hpp"
#include "runtime/message.hpp"
#include "runtime/once_map.hpp"
#include "runtime/settings.hpp"

namespace tilery::detail {
namespace {

/// A private folder that is removed with all in it.
class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    const std::string parent = setting("TMPDIR");
    // A relative path could start like an option, or like the name of a file of options.
    std::error_code ignored;
    folder_ =
        std::filesystem::absolute(parent.empty() ? "/tmp" : parent, ignored) / "tilery-XXXXXX";
    if (mkdtemp(folder_.data()) == nullptr) refuse(std::strerror(errno));
  }
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  [[nodiscard]] std::string path(std::string_view name) const { return join(folder_, "/", name); }

  [[nodiscard]] std::string name() const { return folder_.substr(folder_.rfind('/')); }

  void write(std::string_view name, std::string_view bytes) const {
    const std::string file = path(name);
    int error = make_folders(file.substr(0, file.rfind('/')));
    if (error == 0) error = write_file(file, bytes);
    if (error != 0) refuse(std::strerror(error));
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw_error(Error::Kind::runtime, "a CPU kernel cannot be built in ", folder_, ": ", reason,
                "; set TMPDIR to a folder where programs may be written and run");
  }

 private:
  std::string folder_;
};

/// The words of CXX, our options, and the words of TILERY_CXXFLAGS.
std::vector<std::string> compiler_command() {
  const std::string compiler = setting("CXX");
  std::istringstream text(join(compiler.empty() ? "c++" : compiler,
                               " -std=c++20 -O2 -march=native -fno-math-errno -fopenmp -fPIC"
                               " -fvisibility=hidden -w ",
                               setting("TILERY_CXXFLAGS")));
  std::vector<std::string> words;
  for (std::string word; text >> word;) words.push_back(word);
  return words;
}

/// Runs the compiler, with no shell, and returns what it printed. Throws that if it fails.
std::string run_compiler(const TemporaryDirectory& directory,
                         const std::vector<std::string>& arguments) {
  std::vector<std::string> words = compiler_command();
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  // The compiler hands its own temporary paths to other programs.
  std::string temporary = "TMPDIR=" + directory.path("");
  std::vector<char*> variables = {temporary.data()};
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("TMPDIR=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  const std::string log = directory.path("log");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, 1, 2);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw_error(Error::Kind::runtime, "a kernel for the CPU needs a C++20 compiler, but ", words[0],
                " did not start: ", std::strerror(error), "; install g++, or name one in CXX");
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  std::string output = read_file(log).value_or("");
  // The headers' temporary place would only lengthen every line. A precompiled header names that
  // of an earlier compilation, which differs in its last six characters.
  const std::string prefix = directory.path("");
  const std::string stem = prefix.substr(0, prefix.size() - 7);
  for (std::size_t at = 0; (at = output.find(stem, at)) != output.npos;)
    output.erase(at, prefix.size());
  if (status != 0)
    throw_error(Error::Kind::runtime, "the kernel did not compile for the CPU:\n", output);
  return output;
}

/// The predefined macros give the compiler's version and what -march=native means here.
std::string host_identity() {
  static auto& known = *new OnceMap<std::vector<std::string>, std::string>;
  const std::vector<std::string> command = compiler_command();
  return known.get(command, [&] {
    std::string text = join(embedded_tilery.digest, " ", embedded_xsimd.digest);
    for (const std::string& word : command) text += " " + word;
    return text + "\n" +
           run_compiler(TemporaryDirectory(), {"-E", "-dM", "-x", "c++", "/dev/null"});
  });
}

void write_headers(const TemporaryDirectory& directory) {
  for (const EmbeddedFolder* folder : {&embedded_tilery, &embedded_xsimd}) {
    for (const EmbeddedFile& file : folder->files) directory.write(file.name, file.text);
  }
}

std::string precompile_header() {
  const TemporaryDirectory directory;
  write_headers(directory);
  directory.write("all.hpp", "#include <tilery/tile.hpp>\n");
  const std::string output = directory.path("all.hpp.gch");
  run_compiler(directory, {"-I", directory.path(""), "-x", "c++-header", directory.path("all.hpp"),
                           "-o", output});
  return read_file(output).value_or("");
}

/// The path of <tilery/tile.hpp> as g++ precompiles it: parsing it is most of a small kernel's
/// time. It takes about 110 MB, so a small cache goes without. So does a user who gives options of
/// their own, since those may name headers that change.
const std::optional<std::string>& precompiled_header() {
  constexpr std::int64_t least_cache_bytes = std::int64_t{400} << 20;
  static auto& known = *new OnceMap<std::string, std::optional<std::string>>;
  const std::string identity = host_identity();
  return known.get(join(cache_folder(), identity), [&]() -> std::optional<std::string> {
    const bool suits = cache_limit_bytes() >= least_cache_bytes &&
                       setting("TILERY_CXXFLAGS").empty() &&
                       setting("CXX").find(" -") == std::string::npos &&
                       identity.find("__clang__") == std::string::npos;
    return suits ? cache_file("header", identity, precompile_header) : std::nullopt;
  });
}

/// Whether a compiler's rule for make names only files of the directory.
bool stays_inside(const TemporaryDirectory& directory, std::string_view rule) {
  const std::string own = directory.name();
  for (std::size_t start = 0, end = 0; start < rule.size(); start = end + 1) {
    for (end = start; end < rule.size() && rule[end] != ' ' && rule[end] != '\n'; ++end) {
      if (rule[end] == '\\') ++end;
    }
    const std::string_view word = rule.substr(start, end - start);
    if (!word.empty() && word != "\\\n" && word.find(own) == word.npos) return false;
  }
  return !rule.empty();
}

/// What `build(directory, arguments)` gives, where the arguments make the compiler read `text`.
/// No key covers a user's own headers, so nothing that depends on one is kept on disk.
std::string cached_build(std::string_view kind, const std::string& text, const auto& build) {
  const std::string key = host_identity() + text;
  if (std::optional<std::string> stored = cache_read(kind, key)) return *std::move(stored);
  const TemporaryDirectory directory;
  write_headers(directory);
  if (const std::optional<std::string>& header = precompiled_header()) {
    // g++ looks for it beside the header, and does without it if the link leads nowhere.
    std::error_code ignored;
    std::filesystem::create_symlink(std::filesystem::absolute(*header),
                                    directory.path("tilery/tile.hpp.gch"), ignored);
  }
  directory.write("kernel.cpp", text);
  std::string built = build(directory, {"-MMD", "-MF", directory.path("rule"), "-I",
                                        directory.path(""), directory.path("kernel.cpp")});
  if (stays_inside(directory, read_file(directory.path("rule")).value_or("")))
    cache_write(kind, key, built);
  return built;
}

std::string link_library(const TemporaryDirectory& directory, std::vector<std::string> arguments) {
  const std::string output = directory.path("kernel.so");
  arguments.insert(arguments.end(), {"-shared", "-o", output});
  const std::string log = run_compiler(directory, arguments);
  std::optional<std::string> library = read_file(output);
  if (!library) throw_error(Error::Kind::runtime, "the compiler wrote no library:\n", log);
  return *std::move(library);
}

std::string check_syntax(const TemporaryDirectory& directory, std::vector<std::string> arguments) {
  // With no -o, the rule's target would name a file outside the directory.
  arguments.insert(arguments.end(), {"-fsyntax-only", "-MT", directory.path("kernel.so")});
  try {
    run_compiler(directory, arguments);
    return "yes";
  } catch (const Error&) {
    return "no";
  }
}

}  // namespace

void* load_host_function(const std::string& text, const std::string& symbol) {
  static auto& loaded = *new OnceMap<std::pair<std::string, std::string>, void*>;
  return loaded.get({text, symbol}, [&] {
    const TemporaryDirectory directory;
    directory.write("kernel.so", cached_build("host", text, link_library));
    void* library = dlopen(directory.path("kernel.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    void* function = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
    if (function == nullptr) {
      throw_error(Error::Kind::runtime, "the kernel compiled but did not load: ", dlerror());
    }
    return function;
  });
}

bool compiles_for_host(const std::string& text) {
  return cached_build("compiles", text, check_syntax) == "yes";
}

}  // namespace tilery::detail
