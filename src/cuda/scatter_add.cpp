#include "cuda/scatter_add.hpp"

#include <algorithm>

#include <tilery/core/arithmetic.hpp>
#include <tilery/kernels/scatter_stages.hpp>

#include "plan/axes.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

using kernels::ScatterStages;

constexpr int threads = ScatterStages::keys_a_block;

/// A thread has `run` columns of one entry. A narrow table gives its threads to entries instead.
struct Blocks {
  explicit Blocks(int64 columns)
      : lanes(columns < 2    ? 1
              : columns < 16 ? 8
                             : 32),
        run(columns <= 96 ? 1 : 8) {}

  [[nodiscard]] int height() const { return threads / lanes; }
  [[nodiscard]] int width() const { return lanes * run; }

  int lanes;
  int run;
};

class ScatterWriter {
 public:
  explicit ScatterWriter(const Program& program)
      : program_(program),
        work_(std::get<ScatterAdd>(program.contraction.value())),
        whole_{work_.rows.shape[0], work_.rows.shape[1]},
        blocks_(whole_.columns),
        sum_(program.steps[0].type),
        place_(std::max(whole_.rows, program.kept[0]) < int64{1} << 31 ? DType::int32
                                                                       : DType::int64) {}

  [[nodiscard]] std::string configuration() const {
    return join("tile ", blocks_.height(), "x", blocks_.width());
  }

  /// The columns go in strips whose partial sums fit the workspace. The first strip also sorts.
  [[nodiscard]] std::vector<GpuCode> strips() const {
    const int64 moved = whole_.rows * whole_.columns * size_of(work_.rows.dtype);
    const int64 room = std::max(spare_bytes, moved / 100) - whole_.list_bytes(size_of(place_));
    const int64 each = std::max<int64>(sum_bytes({whole_.rows, 1}), 1);
    const int64 unit = room / each >= blocks_.width() ? blocks_.width() : blocks_.lanes;
    const int64 width = unit * std::max<int64>(room / each / unit, 1);
    std::vector<GpuCode> all;
    for (int64 first = 0; first < whole_.columns; first += width) {
      all.push_back(strip(first, {whole_.rows, std::min(width, whole_.columns - first)}));
    }
    return all;
  }

 private:
  [[nodiscard]] int64 sum_bytes(const ScatterStages& stages) const {
    return stages.sums_before(stages.levels() + 1) * size_of(sum_);
  }

  [[nodiscard]] GpuCode strip(int64 first, const ScatterStages& stages) const {
    GpuCode result;
    result.entry = "tilery_" + program_.name;
    result.threads = threads;
    result.workspace_bytes = stages.list_bytes(size_of(place_)) + sum_bytes(stages);
    const auto add_launch = [&](int64 blocks) {
      result.grids.push_back({static_cast<uint32>(blocks), 1, 1});
    };
    const int skipped = first == 0 ? 0 : stages.merges() + 1;
    for (int sort = skipped; sort <= stages.merges(); ++sort)
      add_launch(divide_up<int64>(stages.rows, threads));
    const int64 across = divide_up<int64>(stages.columns, blocks_.width());
    for (int level = 1; level <= stages.levels(); ++level) {
      add_launch(divide_up<int64>(stages.chunks(level), blocks_.height()) * across);
    }
    add_launch(divide_up<int64>(stages.rows, blocks_.height()) * across);

    const std::string body = statements(result.parameters, first, stages, skipped);
    result.source =
        join("#include <tilery/kernels/gpu.hpp>\n#include <tilery/kernels/scatter_add.hpp>\n",
             kernel_namespaces, result.parameters.declaration(),
             "\nextern \"C\" __global__ void __launch_bounds__(", threads, ") ", result.entry,
             "(const Parameters p) {\n", body, "}\n");
    return result;
  }

  std::string statements(Parameters& parameters, int64 first, const ScatterStages& stages,
                         int skipped) const {
    const auto pointer = [&](const std::string& name, const auto& array, int64 moved) {
      return parameters.pointer(name, std::string(type_name(array.dtype)), array, moved);
    };
    const auto& [indices, terms] = work_;
    const Operand& table = program_.outputs[0].operand;
    std::string text =
        join("  const Scatterer<", type_name(sum_), ", ", type_name(place_), ", ", blocks_.height(),
             ", ", blocks_.lanes, ", ", blocks_.run, ", ", type_name(indices.dtype), ", ",
             type_name(terms.dtype), "> scatter{\n     ");
    // Braces fix the order in which the parameters are declared.
    const auto write = [&](std::initializer_list<std::string> parts) {
      for (const std::string& part : parts) text += part;
    };
    write({" {", parameters.integer("rows", stages.rows), ", ",
           parameters.integer("columns", stages.columns), "}, ", pointer("indices", indices, 0),
           ", ", parameters.integer("index_stride", indices.strides[0]), ",\n      ",
           pointer("terms", terms, first * terms.strides[1]), ", ",
           parameters.integer("row_stride", terms.strides[0]), ", ",
           parameters.integer("column_stride", terms.strides[1]), ", ", parameters.workspace(),
           "};\n"});
    write({"  const auto layout = make_layout(make_tuple(",
           parameters.integer("entries", program_.kept[0]), ", p.columns), make_tuple(",
           parameters.integer("down", table.kept[0]), ", ",
           parameters.integer("across", table.kept[1]), "));\n"});
    write({join("  scatter(start<GpuContext<GpuThreadGroup<", threads, ", 1, 1>>>(), view("),
           pointer("table", table, first * table.kept[1]), ", layout), static_cast<int>(",
           parameters.launch(), " + ", parameters.integer("skipped", skipped), "));\n"});
    return text;
  }

  Program program_;
  ScatterAdd work_;
  ScatterStages whole_;
  Blocks blocks_;
  DType sum_;
  DType place_;
};

Program zeroing(const Program& program) {
  Program zeros;
  zeros.name = program.name + "_zeros";
  zeros.steps = {{.kind = Step::Kind::constant, .type = program.steps[0].type}};
  zeros.outputs = {{program.outputs[0].operand, 0}};
  arrange_axes(zeros, Dims(program.kept), 0, false);
  return zeros;
}

}  // namespace

std::vector<Candidate> scatter_add_candidates(const Program& program, const Hardware& hardware,
                                              const Loader& load) {
  const ScatterWriter writer(program);
  const auto build = [=] {
    std::vector<GpuCode> kernels = writer.strips();
    kernels.insert(kernels.begin(), emit_first(zeroing(program), hardware, 0));
    return sequence(kernels.size(), [&](std::size_t i) { return load(std::move(kernels[i])); });
  };
  const auto source = [writer] { return writer.strips().front().source; };
  return {{"scatter add", writer.configuration(), source, build}};
}

}  // namespace tilery::detail::emitter
