#include "runtime/kernel/source.hpp"

#include <cctype>
#include <charconv>
#include <set>

#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

/// What compilers call the user's text.
constexpr std::string_view source_name = "your source";

std::string element_type(DType dtype) {
#define TILERY_DETAIL_ROW(enumerator, type, name) #type,
  constexpr std::string_view names[] = {TILERY_DETAIL_DTYPES(TILERY_DETAIL_ROW)};
#undef TILERY_DETAIL_ROW
  return std::string(names[static_cast<std::size_t>(dtype)]);
}

/// `count` items with commas between them.
std::string listed(auto count, const auto& item) {
  std::string text;
  for (decltype(count) i = 0; i < count; ++i) text += join(i > 0 ? ", " : "", item(i));
  return text;
}

/// Defines the type A<index>.
std::string declare_parameter(const ParameterType& type, std::size_t index, bool on_gpu) {
  const std::string name = join("A", index);
  const std::string element = element_type(type.dtype);
  if (type.rank == 0) return join("using ", name, " = ", element, ";\n");

  const std::string view = join("V", index);
  const std::string extents = listed(type.rank, [](int) { return "int64"; });
  const std::string strides =
      listed(type.rank, [&](int axis) { return axis == type.unit_axis ? "Int<1>" : "int64"; });
  const std::string text =
      join("using ", view, " = View<", type.read_only ? "const " : "", element, ", Layout<Tuple<",
           extents, ">, Tuple<", strides, ">>, ", type.alignment, ", ", type.divisor, ">;\n",
           "static_assert(sizeof(", view, ") == ", 8 * type.words(), ");\n");
  const auto tile_rank = std::ranges::find(type.tile, 0) - type.tile.begin();
  if (tile_rank == 0) return join(text, "using ", name, " = ", view, ";\n");

  const std::string shape =
      join("Shape<", listed(tile_rank, [&](auto i) { return type.tile[i]; }), ">");
  // Through the functions, so that their rules are checked.
  std::string tiles = join("partition(detail::declare<", view, ">(), ", shape, "{})");
  if (type.pipelined) {
    tiles =
        join(type.output      ? "pipelined_output"
             : type.multicast ? "multicast"
             : type.gather    ? "pipelined_gather"
                              : "pipelined",
             "(", tiles,
             type.stages > 0 ? join(", detail::LaunchOption<0, 0, ", type.stages, ">{})") : ")");
    if (on_gpu)
      tiles = join("detail::streamed<", type.suits_tma ? "true" : "false", ">(", tiles, ")");
  }
  return join(text, "using ", name, " = decltype(", tiles, ");\n");
}

std::string gpu_entry(const std::string& symbol, const Specialization& form) {
  std::string types;
  std::string values;
  for (std::size_t i = 0; i < form.parameters.size(); ++i) {
    types += join(", A", i);
    values += join(", a", i);
  }
  const std::string parameters = listed(form.parameters.size(), [](std::size_t i) {
    return join("const __grid_constant__ A", i, " a", i);
  });
  return join(
      "using Shaped = detail::KernelEntry<TileryEntry, ", form.threads, ", ", form.cluster, types,
      ">;\n", "extern \"C\" __device__ const int ", gpu_shape_symbol,
      "[] = {Shaped::threads, Shaped::cluster, Shaped::starts_early, Shaped::demands.inputs, "
      "Shaped::demands.stage_bytes,\n",
      "  Shaped::demands.fixed_bytes, Shaped::demands.most_own_stages};\n",
      "extern \"C\" __global__ void __launch_bounds__(Shaped::threads, Shaped::min_blocks)\n",
      symbol, "(", parameters,
      ") {\n  asm volatile(\"{ .global .u8 tilery_keeps_marks; }\");\n  Shaped::run(TileryEntry{}",
      values, ");\n}\n");
}

std::string host_entry(const std::string& symbol, const Specialization& form) {
  std::string values;
  int offset = 0;
  for (std::size_t i = 0; i < form.parameters.size(); ++i) {
    values += join(", read<A", i, ">(words + ", offset, ")");
    offset += form.parameters[i].words();
  }
  return join(R"(template <class T>
T read(const int64* words) {
  T value;
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}
extern "C" [[gnu::visibility("default")]] void )",
              symbol, R"((const int64* counts, int64 begin, int64 end, int checked,
                   const int64* words) {
  detail::run_blocks<)",
              form.checked ? "true" : "false", ">(detail::Indices<", form.parameters.size(),
              ">{}, Grid{counts[0], counts[1], counts[2]}, begin, end, checked, TileryEntry{}",
              values, ");\n}\n");
}

}  // namespace

bool uses_staging(std::string_view cubin) {
  // Every entry has the first name, which shows that this assembler keeps such names.
  return cubin.find("tilery_keeps_marks") == cubin.npos ||
         cubin.find("tilery_uses_staging") != cubin.npos;
}

std::string entry_symbol(std::string_view entry) {
  std::string symbol = "tilery_run_";
  for (const char c : entry.substr(0, 80)) {
    if (c > 0 && std::isalnum(c) != 0) {
      symbol += c;
    } else if (symbol.back() != '_') {
      symbol += '_';
    }
  }
  return symbol;
}

std::string kernel_text(std::string_view source, std::string_view entry,
                        const Specialization& form) {
  const bool on_gpu = form.device.is_cuda();
  std::string text =
      join(on_gpu ? "#define TILERY_DETAIL_MARKS_STAGING\n" : "",
           "#include <tilery/tile.hpp>\n#include <tilery/tile/cuda/standard_names.hpp>\n",
           "namespace ty = tilery;\n#line 1 \"", source_name, "\"\n", source,
           "\n\n#line 1 \"your entry\"\nusing TileryEntry = ", entry,
           ";\n#line 1 \"launch\"\nnamespace tilery::generated {\n");
  for (std::size_t i = 0; i < form.parameters.size(); ++i) {
    text += declare_parameter(form.parameters[i], i, on_gpu);
  }
  return join(text, (on_gpu ? gpu_entry : host_entry)(entry_symbol(entry), form), "}\n");
}

std::string quote_lines(std::string_view source, std::string_view log) {
  // g++ and clang++ write "name:3", and NVRTC "name(3)" or "at line 3 of name".
  std::set<int> numbers;
  for (std::size_t at = log.find(source_name); at != log.npos; at = log.find(source_name, at + 1)) {
    const std::size_t line = log.rfind("at line ", at);
    const bool before = line != log.npos && at - line < 20;
    const std::string_view digits =
        log.substr(std::min(before ? line + 8 : at + source_name.size() + 1, log.size()));
    int number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    numbers.insert(number);
  }
  std::string text;
  for (int number = 1; !source.empty(); ++number) {
    const std::string_view line = source.substr(0, source.find('\n'));
    if (numbers.contains(number)) text += join("  line ", number, ": ", line, "\n");
    source.remove_prefix(std::min(line.size() + 1, source.size()));
  }
  return text;
}

void throw_with_lines(const Error& error, std::string_view source, std::string_view entry) {
  // The lines come last, since a terminal shows the end of a long log.
  const std::string lines = quote_lines(source, error.what());
  throw_error(error.kind(), entry, ": ", error.what(), lines.empty() ? "" : "In your source:\n",
              lines);
}

}  // namespace tilery::detail
