// Instantiates fusion/scatter_add.hpp, after a kernel that fills the table with zeros.
#include <algorithm>
#include <array>

#include <tilery/core/arithmetic.hpp>
#include <tilery/fusion/scatter_stages.hpp>

#include "cuda/candidates.hpp"
#include "cuda/gpu_code.hpp"
#include "families/scatter/scatter.hpp"
#include "plan/program_builder.hpp"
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
        work_(program),
        whole_{work_.rows.shape[0], work_.rows.shape[1]},
        blocks_(whole_.columns),
        sum_(program.steps[0].type),
        place_(std::max(whole_.rows, program.shape[0]) < int64{1} << 31 ? DType::int32
                                                                        : DType::int64) {}

  [[nodiscard]] std::string configuration() const {
    return join("tile ", blocks_.height(), "x", blocks_.width());
  }

  /// The columns go in strips whose partial sums fit the scratch memory. The first strip also
  /// sorts.
  [[nodiscard]] std::vector<GpuCode> strips(const Machine& machine) const {
    const int64 room = machine.scratch_limit - whole_.list_bytes(size_of(place_));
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
    result.threads = threads;
    result.scratch_bytes = stages.list_bytes(size_of(place_)) + sum_bytes(stages);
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
    result.define("tilery_scatter_add", "#include <tilery/fusion/scatter_add.hpp>\n", body);
    return result;
  }

  std::string statements(Parameters& parameters, int64 first, const ScatterStages& stages,
                         int skipped) const {
    const auto pointer = [&](const std::string& name, const auto& array, int64 moved) {
      return parameters.pointer(name, std::string(type_name(array.dtype)), array, moved);
    };
    const auto& [indices, terms, reduction] = work_;
    constexpr std::array joins = {"fn::Add", "fn::Mul", "fn::Maximum", "fn::Minimum"};
    const std::array<std::string, 4> identities = {"0", "1",
                                                   join("lowest<", type_name(sum_), ">()"),
                                                   join("highest<", type_name(sum_), ">()")};
    const auto which = static_cast<std::size_t>(reduction);
    const StridedArray& table = program_.outputs[0].array;
    std::string text =
        join("  const Scatterer<", type_name(sum_), ", ", joins.at(which), ", ", type_name(place_),
             ", ", blocks_.height(), ", ", blocks_.lanes, ", ", blocks_.run, ", ",
             type_name(indices.dtype), ", ", type_name(terms.dtype), "> scatter{\n     ");
    // Braces fix the order in which the parameters are declared.
    const auto write = [&](std::initializer_list<std::string> parts) {
      for (const std::string& part : parts) text += part;
    };
    write({" {", parameters.integer("rows", stages.rows), ", ",
           parameters.integer("columns", stages.columns), "}, ", pointer("indices", indices, 0),
           ", ", parameters.integer("index_stride", indices.strides[0]), ",\n      ",
           pointer("terms", terms, first * terms.strides[1]), ", ",
           parameters.integer("row_stride", terms.strides[0]), ", ",
           parameters.integer("column_stride", terms.strides[1]), ", ", parameters.scratch(), ", ",
           identities.at(which), "};\n"});
    write({"  const auto layout = make_layout(make_tuple(",
           parameters.integer("entries", program_.shape[0]), ", p.columns), make_tuple(",
           parameters.integer("down", table.strides[0]), ", ",
           parameters.integer("across", table.strides[1]), "));\n"});
    write({join("  scatter(start<GpuContext<GpuThreadGroup<", threads, ", 1, 1>>>(), view("),
           pointer("table", table, first * table.strides[1]), ", layout), static_cast<int>(",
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
  ProgramBuilder zeros(program.name, program.shape);
  zeros.store(program.outputs[0].array, zeros.constant(0, program.steps[0].type));
  return std::move(zeros).finish();
}

}  // namespace

Candidate scatter_add_candidate(const Program& program, const Machine& machine) {
  const ScatterWriter writer(program);
  const auto launches = [=] {
    std::vector<Launch> all = {helper_launch(zeroing(program), machine, 0)};
    for (GpuCode& strip : writer.strips(machine)) {
      all.push_back(launch_of(std::move(strip), program, "scatter add", writer.configuration()));
    }
    return all;
  };
  return {"scatter add", writer.configuration(), launches};
}

}  // namespace tilery::detail::emitter
