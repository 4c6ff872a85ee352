#include "families/matmul/cuda/epilogue.hpp"

#include <numeric>

#include "cuda/arithmetic.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

class EpilogueWriter {
 public:
  EpilogueWriter(PipelineWriter& writer, const Program& program, const Gemm& gemm,
                 const Blocking& blocking, int64 part_stride)
      : writer_(writer),
        program_(program),
        gemm_(gemm),
        tile_(blocking),
        part_stride_(part_stride) {}

  std::string write(bool adds) {
    if (adds) {
      const StridedArray& y = program_.outputs[0].array;
      return join(
          "[&](const auto& block, const auto& product, const auto& job) {\n",
          line("block.add(",
               writer_.tma_output("y0", y, {"p.rows", "p.columns"}, tile_.rows, tile_.columns),
               ", product, job.row, job.column)"),
          "    }");
    }
    std::vector<std::string> loads;
    for (std::size_t slot = 0; slot < program_.inputs.size(); ++slot) loads.push_back(load(slot));
    const bool fetches = !loads.empty() || tile_.in_pieces;
    const std::string finish =
        join("[&](const auto& block, const auto& product, const auto& job",
             fetches ? ", const auto& fetched" : "", ") {\n", store(), "    }");
    if (!fetches) return finish;
    const std::string both = join(
        "lib::Prefetching{[&](const auto& block, const auto& zeros, const auto& job) {\n",
        "      return tilery::make_tuple(", comma_separated(loads), ");\n    }, ", finish, "}");
    if (!tile_.in_pieces) return both;
    writer_.include("kernels/epilogue_pieces");
    return join("lib::in_pieces<", tile_.epilogue_rows(), ", ", tile_.epilogue_columns(), ">(",
                both, ")");
  }

 private:
  Parameters& parameters() { return writer_.parameters(); }
  static std::string line(const auto&... parts) { return join("      ", parts..., ";\n"); }

  [[nodiscard]] Side side(const std::vector<int>& axes, const StridedArray& x) const {
    return side_along(axes, program_.shape, x.strides);
  }

  /// This job's matrix of an array, with an extent of 1 along a side that it does not vary along.
  std::string view(const std::string& name, const StridedArray& x, bool down, bool across,
                   bool output) {
    const Side rows = down ? side(gemm_.row_axes, x) : Side{};
    const Side columns = across ? side(gemm_.column_axes, x) : Side{};
    std::string moved;
    int64 alignment = x.start_alignment();
    const auto move = [&](const std::string& index, const std::string& label, int64 stride) {
      if (stride == 0) return;
      moved += join(" + job.", index, " * ", parameters().integer(join(name, "_", label), stride));
      alignment = std::gcd(alignment, stride * size_of(x.dtype));
    };
    for (std::size_t a = 0; a < gemm_.batch_axes.size(); ++a) {
      move(join("batch[", a, "]"), join("batch", a), x.strides[gemm_.batch_axes[a]]);
    }
    if (output) move("part", "part", part_stride_);
    if (gemm_.groups_rows()) move("begin", "row", rows.fastest_stride());
    const std::string data = writer_.pointer(name, x, output) + moved;
    if (!rows.linear() || !columns.linear()) return writer_.chained_view(name, data, rows, columns);
    const StridedArray array{x.dtype,
                             {down ? gemm_.rows : 1, across ? gemm_.columns : 1},
                             {rows.fastest_stride(), columns.fastest_stride()},
                             static_cast<int>(alignment),
                             x.buffer,
                             x.offset};
    const char* height = gemm_.groups_rows() ? "int64{job.end - job.begin}" : "p.rows";
    return writer_.view(name, data, array,
                        {down ? height : "int64{1}", across ? "p.columns" : "int64{1}"});
  }

  std::string load(std::size_t slot) {
    const StridedArray& x = program_.inputs[slot];
    const bool down = side(gemm_.row_axes, x).varies();
    const bool across = side(gemm_.column_axes, x).varies();
    return join("\n        lib::load_beside<", down ? "true" : "false", ", ",
                across ? "true" : "false", ">(block, zeros, job, ",
                view(join("x", slot), x, down, across, false),
                tile_.in_pieces ? ", outside(0))" : ")");
  }

  std::string store() {
    std::string lines;
    for (std::size_t slot = 0; slot < program_.inputs.size(); ++slot)
      lines += line("const auto& x", slot, " = get<", slot, ">(fetched)");
    const Arithmetic arithmetic(program_, parameters(), "", "");
    std::vector<int> steps(program_.steps.size());
    std::iota(steps.begin(), steps.end(), 0);
    const std::vector<Leaf> leaves = arithmetic.leaves(steps);
    std::vector<std::string> names;
    std::vector<std::string> results;
    for (const Leaf& leaf : leaves) names.push_back(leaf.name);
    for (const Output& output : program_.outputs) results.push_back(Arithmetic::result(output));
    lines += line("const auto results = map(", arithmetic.function(leaves, steps, results), ", ",
                  comma_separated(names), ")");
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string name = join("y", i);
      const StridedArray& y = program_.outputs[i].array;
      const std::string value = results.size() == 1 ? "results" : join("get<", i, ">(results)");
      const std::optional<std::string> target = tma_target(name, y);
      lines += line("lib::Store<", target ? gemm_.listed_batch_axes() : "", ">{}(block, ", value,
                    ", job, ", target ? *target : view(name, y, true, true, true), ")");
    }
    return lines;
  }

  std::optional<std::string> tma_target(const std::string& name, const StridedArray& y) {
    const Side rows = side(gemm_.row_axes, y);
    const Side columns = side(gemm_.column_axes, y);
    if (!rows.linear() || !columns.linear() || gemm_.batch.size() > 3 || gemm_.groups_rows())
      return std::nullopt;
    StridedArray array = y;
    array.shape = gemm_.batch;
    array.strides = side(gemm_.batch_axes, y).strides;
    std::vector<std::string> extents;
    for (std::size_t axis = 0; axis < gemm_.batch.size(); ++axis)
      extents.push_back(parameters().integer(join("matrices", axis), gemm_.batch[axis]));
    extents.insert(extents.end(), {"p.rows", "p.columns"});
    array.shape.push_back(gemm_.rows);
    array.shape.push_back(gemm_.columns);
    array.strides.push_back(rows.fastest_stride());
    array.strides.push_back(columns.fastest_stride());
    return writer_.tma_store(name, array, extents, tile_.epilogue_rows(), tile_.epilogue_columns());
  }

  PipelineWriter& writer_;
  const Program& program_;
  const Gemm& gemm_;
  const Blocking& tile_;
  int64 part_stride_;
};

}  // namespace

std::string emit_epilogue(PipelineWriter& writer, const Program& program, const Gemm& gemm,
                          const Blocking& blocking, const Machine& machine, int64 part_stride) {
  return EpilogueWriter(writer, program, gemm, blocking, part_stride)
      .write(adds_by_tma(program, gemm, machine));
}

}  // namespace tilery::detail::emitter
