#include "cuda/scatter_add.hpp"

#include <tilery/core/arithmetic.hpp>
#include <tilery/kernels/scatter_stages.hpp>

#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr int threads = 128;

/// A narrow table gives its threads to entries instead.
int tile_width(std::int64_t columns) {
  for (const int width : {1, 8, 32}) {
    if (columns < 2 * width) return width;
  }
  return threads;
}

/// Each element that a thread holds has loops of its own to compile.
int tile_height(int width) { return 4 * threads / width; }

std::string pointer_to(Parameters& parameters, const std::string& name, const auto& array) {
  const Operand operand{array.dtype, array.buffer, array.offset, array.alignment, {}, {}};
  return parameters.pointer(name, std::string(type_name(array.dtype)), operand);
}

Emitted emit_scatter_add(const Program& program, int width) {
  const auto& [indices, terms] = std::get<ScatterAdd>(program.contraction.value());
  const kernels::ScatterStages stages{terms.shape[0], terms.shape[1]};
  const int height = tile_height(width);
  const DType sum = program.steps[0].type;

  Emitted result;
  result.entry = "tilery_" + program.name;
  result.threads = threads;
  result.workspace_bytes =
      stages.list_bytes() + (stages.sums_before(stages.levels() + 1) * size_of(sum));
  const auto add_launch = [&](std::int64_t blocks) {
    result.grids.push_back({static_cast<std::uint32_t>(blocks), 1, 1});
  };
  const std::int64_t across = divide_up<std::int64_t>(stages.columns, width);
  for (int sort = 0; sort <= stages.merges(); ++sort) {
    add_launch(divide_up<std::int64_t>(stages.rows, kernels::ScatterStages::keys_a_block));
  }
  for (int level = 1; level <= stages.levels(); ++level) {
    add_launch(divide_up<std::int64_t>(stages.chunks(level), height) * across);
  }
  add_launch(divide_up<std::int64_t>(program.kept[0], height) * across);

  Parameters& parameters = result.parameters;
  const Operand& table = program.outputs[0].operand;
  std::string body =
      join("  const Scatterer<", type_name(sum), ", ", height, ", ", width, ", ",
           type_name(indices.dtype), ", ", type_name(terms.dtype), "> scatter{\n     ");
  const auto write = [&](std::initializer_list<std::string> parts) {
    for (const std::string& part : parts) body += part;
  };
  write({" {", parameters.integer("rows", stages.rows), ", ",
         parameters.integer("columns", stages.columns), "}, ",
         pointer_to(parameters, "indices", indices), ", ",
         parameters.integer("index_stride", indices.strides[0]), ",\n      ",
         pointer_to(parameters, "terms", terms), ", ",
         parameters.integer("row_stride", terms.strides[0]), ", ",
         parameters.integer("column_stride", terms.strides[1]), ", ", parameters.workspace(),
         "};\n"});
  write({"  const auto layout = make_layout(make_tuple(",
         parameters.integer("entries", program.kept[0]), ", p.columns), make_tuple(",
         parameters.integer("down", table.kept[0]), ", ",
         parameters.integer("across", table.kept[1]), "));\n"});
  write({join("  scatter(start<GpuContext<GpuTeam<", threads, ", 1, 1>>>(), view("),
         pointer_to(parameters, "table", table), ", layout), static_cast<int>(",
         parameters.launch(), "));\n"});
  result.source = join(
      "#include <tilery/kernels/gpu.hpp>\n#include <tilery/kernels/scatter_add.hpp>\n"
      "using namespace tilery;\nusing namespace tilery::detail;\n"
      "using namespace tilery::detail::kernels;\n\n",
      parameters.declaration(), "\nextern \"C\" __global__ void __launch_bounds__(", threads, ") ",
      result.entry, "(const Parameters p) {\n", body, "}\n");
  return result;
}

}  // namespace

std::vector<Candidate> scatter_add_candidates(const Program& program, const Loader& load) {
  const int width = tile_width(program.kept[1]);
  const Emitted emitted = emit_scatter_add(program, width);
  return {{"scatter add", join("tile ", tile_height(width), "x", width),
           [emitted] { return emitted.source; }, [emitted, load] { return load(emitted); }}};
}

}  // namespace tilery::detail::emitter
