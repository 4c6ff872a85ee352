#include "runtime/nvrtc.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <memory>
#include <sstream>

#include "runtime/embedded.hpp"
#include "runtime/message.hpp"
#include "runtime/nvrtc_library.hpp"

namespace tilery::detail {
namespace {

std::atomic<std::int64_t> compiles = 0;

constexpr int oldest_capability = 75;

/// The NVRTC for an architecture such as "sm_90a".
const Nvrtc& nvrtc_for(std::string_view architecture) {
  int capability = 0;
  if (architecture.starts_with("sm_")) {
    std::from_chars(architecture.data() + 3, architecture.data() + architecture.size(), capability);
  }
  if (capability < oldest_capability) {
    throw_error(Error::Kind::runtime, "tilery needs a GPU of sm_75 (Turing) or newer, but got ",
                architecture);
  }
  return nvrtc(capability);
}

/// The message of a failed static_assert that asks for a newer GPU, or nothing. The rest of the log
/// would only bury it.
std::string_view unmet_need(std::string_view log) {
  const std::size_t need = log.find(" needs sm_");
  const std::size_t quote = log.rfind('"', need);
  if (need == log.npos || !log.substr(0, quote).ends_with("failed with ")) return {};
  return log.substr(quote + 1, log.find('"', need) - quote - 1);
}

std::vector<std::string> options(std::string_view architecture) {
  std::vector<std::string> list = {
      join("--gpu-architecture=", architecture),
      "--std=c++20",
      "--device-as-default-execution-space",
      "--fmad=true",
      "--ptxas-options=--verbose",
      // This leaves out textures and the device runtime, which every compilation would parse.
      "--minimal",
  };
  // NVRTC's own cache would start CUDA, and has no ptxas report to give on a hit.
  if (nvrtc_for(architecture).info.version >= 12090) list.emplace_back("--no-cache");
  return list;
}

void check(int result) {
  if (result != 0) throw_error(Error::Kind::runtime, "NVRTC: ", nvrtc().GetErrorString(result));
}

auto make_program(const Nvrtc& api, const std::string& source) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedFile& file : embedded_tilery.files) {
    names.push_back(file.name);
    texts.push_back(file.text);
  }
  NvrtcProgram* program = nullptr;
  check(api.CreateProgram(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()),
                          texts.data(), names.data()));
  const auto destroy = [&api](NvrtcProgram* made) { api.DestroyProgram(&made); };
  return std::unique_ptr<NvrtcProgram, decltype(destroy)>(program, destroy);
}

std::string fetch(NvrtcProgram* program, auto get_size, auto get) {
  std::size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  if (size > 0) check(get(program, bytes.data()));
  return bytes;
}

void read_report(Cubin& cubin) {
  std::istringstream lines(cubin.log);
  for (std::string line; std::getline(lines, line);) {
    const char* figures = line.c_str() + std::min(line.find_first_of("0123456789"), line.size());
    int first = 0;
    int spilled = 0;
    if (std::sscanf(figures, "%d bytes stack frame, %d bytes spill", &first, &spilled) == 2) {
      cubin.stack_bytes = std::max(cubin.stack_bytes, first);
      cubin.spilled_bytes += spilled;
    } else if (line.find(": Used ") != std::string::npos) {
      cubin.registers = std::max(cubin.registers, first);
      if (const std::size_t end = line.find(" bytes smem"); end != line.npos) {
        cubin.shared_bytes =
            std::max(cubin.shared_bytes, std::stoi(line.substr(line.rfind(' ', end - 1))));
      }
    }
  }
}

/// Returns the compiled program, and its log.
auto compile(const Nvrtc& api, std::string_view source, std::string_view architecture,
             const std::vector<std::string>& texts) {
  auto program = make_program(api, std::string(source));
  std::vector<const char*> pointers;
  for (const std::string& text : texts) pointers.push_back(text.c_str());

  ++compiles;
  const int result =
      api.CompileProgram(program.get(), static_cast<int>(pointers.size()), pointers.data());
  std::string log = fetch(program.get(), api.GetProgramLogSize, api.GetProgramLog);
  log.erase(log.find_last_not_of('\0') + 1);
  if (result != 0) {
    if (const std::string_view need = unmet_need(log); !need.empty()) {
      throw_error(Error::Kind::runtime, need, ", but this GPU is ", architecture);
    }
    throw_error(Error::Kind::runtime, "the kernel did not compile for ", architecture, " (",
                api.GetErrorString(result), "):\n", log);
  }
  return std::pair(std::move(program), std::move(log));
}

}  // namespace

Cubin compile_cubin(std::string_view source, std::string_view architecture) {
  const Nvrtc& api = nvrtc_for(architecture);
  auto [program, log] = compile(api, source, architecture, options(architecture));
  Cubin cubin{.image = fetch(program.get(), api.GetCUBINSize, api.GetCUBIN), .log = std::move(log)};
  read_report(cubin);
  return cubin;
}

std::string compile_ptx(std::string_view source, std::string_view architecture) {
  const Nvrtc& api = nvrtc_for(architecture);
  std::vector<std::string> texts = options(architecture);
  // A virtual architecture stops the compilation before the assembler.
  texts[0] = join("--gpu-architecture=compute_", architecture.substr(3));
  texts.emplace_back("--generate-line-info");
  const auto [program, log] = compile(api, source, architecture, texts);
  std::string ptx = fetch(program.get(), api.GetPTXSize, api.GetPTX);
  return ptx.erase(ptx.find_last_not_of('\0') + 1);
}

std::int64_t compile_count() { return compiles; }

std::string compiler_identity(std::string_view architecture) {
  // The size tells apart the patch releases, which NVRTC's version does not.
  const NvrtcInfo& info = nvrtc_for(architecture).info;
  std::string text =
      join("nvrtc ", info.version, " of ", info.bytes, " bytes, headers ", embedded_tilery.digest);
  for (const std::string& option : options(architecture)) text += " " + option;
  return text;
}

}  // namespace tilery::detail
