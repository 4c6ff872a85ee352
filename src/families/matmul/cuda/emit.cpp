#include "families/matmul/cuda/emit.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <tilery/kernels/tile_order.hpp>

#include "cuda/arithmetic.hpp"
#include "cuda/views.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

class GemmWriter {
 public:
  GemmWriter(const Program& program, const Gemm& gemm, const Blocking& blocking,
             const Machine& machine, int64 part_stride)
      : program_(program),
        gemm_(gemm),
        tile_(blocking),
        machine_(machine),
        part_stride_(part_stride),
        writer_(machine) {}

  GpuCode write(const std::string& schedule) && {
    parameters().integer("rows", gemm_.rows);
    parameters().integer("columns", gemm_.columns);
    parameters().integer("depth", gemm_.depth);
    const std::string steps = locate();
    const std::string left = operand("left", gemm_.left, "row", tile_.rows, Traffic::load);
    const std::string right = operand("right", gemm_.right, "column", tile_.columns,
                                      tile_.multicast            ? Traffic::multicast
                                      : gemm_.rows <= tile_.rows ? Traffic::load_once
                                                                 : Traffic::load);
    line("const auto zeros = block.template accumulator<", type_name(program_.steps[0].type),
         ">(Shape<", tile_.rows, ", ", tile_.columns, ">{})");
    for (std::size_t i = 0; i < program_.inputs.size(); ++i) load(i);
    line("const auto product = multiply(zeros, ", steps, ",\n        ", left, ",\n        ", right,
         arrives_as_tf32() ? ", ArrivesAsTf32{})"
         : gemm_.tf32      ? ", tf32)"
                           : ")");
    store();

    const int pair = tile_.multicast ? 2 : 1;
    // Bands of 2048 rows make the tiles in work about a square.
    const kernels::TileOrder order = kernels::tile_order(
        gemm_.matrices() * tile_.parts, divide_up<int64>(gemm_.rows, int64{tile_.rows} * pair),
        divide_up<int64>(gemm_.columns, tile_.columns), 2048 / (tile_.rows * pair));
    const std::string body =
        join("[&](auto block, const auto& left, const auto& right) {\n    for_each_tile<", pair,
             ">(block, ", parameters().object("TileOrder", "order", order),
             ", [&](TilePlace at) {\n", lines_, "    });\n  }");
    return std::move(writer_).finish(entry_name(schedule, program_), headers_, body, tile_.threads,
                                     order.count * pair);
  }

 private:
  Parameters& parameters() { return writer_.parameters(); }
  void line(const auto&... parts) { lines_ += join("      ", parts..., ";\n"); }
  void include(const std::string& header) {
    if (std::ranges::find(headers_, header) == headers_.end()) headers_.push_back(header);
  }

  [[nodiscard]] bool arrives_as_tf32() const {
    return gemm_.tf32 && by_warpgroups(gemm_, machine_);
  }

  /// Declares the tile's batch indices, and returns its first and last steps.
  std::string locate() {
    const int64 total = divide_up<int64>(gemm_.depth, tile_.depth);
    const std::string steps = parameters().integer("steps", divide_up(total, tile_.parts));
    if (tile_.parts > 1) {
      line("const int64 part = take_digit(at.matrix, ", parameters().divisor("parts", tile_.parts),
           ")");
    }
    for (auto axis = gemm_.batch.size(); axis-- > 1;) {
      line("const int64 b", axis, " = take_digit(at.matrix, ",
           parameters().divisor(join("batch", axis), gemm_.batch[axis]), ")");
    }
    if (!gemm_.batch.empty()) line("const int64 b0 = at.matrix");
    if (tile_.parts == 1) return "0, " + steps;
    return join("part * ", steps, ", least((part + 1) * ", steps, ", ",
                parameters().integer("all_steps", total), ")");
  }

  /// Adds a pipelined argument, and returns the lambda that loads its step k.
  std::string operand(const std::string& name, const GemmOperand& x, const std::string& way,
                      int extent, Traffic traffic) {
    const std::string outer = "p." + way + "s";
    if (x.windows) {
      for (const std::string& header : x.windows(writer_, extent, tile_.depth)) {
        include(header);
      }
      return join("[&](int64 k) { return block.load_at(", name, ", ",
                  gemm_.batch.empty() ? "" : "b0 * " + outer + " + ", "int64{at.", way, "} * ",
                  extent, ", k * ", tile_.depth, "); }");
    }
    std::string batch;
    if (const std::optional<StridedArray> array = x.strided(gemm_.batch)) {
      std::vector<std::string> extents;
      for (std::size_t axis = 0; axis < x.batch.size(); ++axis) {
        if (x.batch[axis] == 0) continue;
        extents.push_back(parameters().integer(join("matrices", axis), gemm_.batch[axis]));
        batch += join(", b", axis);
      }
      extents.push_back(x.m_major() ? "p.depth" : outer);
      extents.push_back(x.m_major() ? outer : "p.depth");
      writer_.add_array(name, *array, extents, x.m_major() ? tile_.depth : extent,
                        x.m_major() ? extent : tile_.depth, traffic, arrives_as_tf32());
    } else {
      const std::string data = writer_.pointer(name, x.array);
      writer_.add_argument(x.array.dtype, extent, tile_.depth,
                           chained_view(name, data, x.outer, x.depth), "ByThreads{}");
    }
    return join("[&](int64 k) { return load_operand<", x.m_major() ? "true" : "false", ">(block, ",
                name, ", at.", way, ", k", batch, "); }");
  }

  std::string chained_view(const std::string& name, const std::string& data, const Side& first,
                           const Side& second) {
    include("transform/as_matrix");
    return emitter::chained_view(name, data, first, second, parameters());
  }

  /// This tile's matrix of an operand, with an extent of 1 along a side that it does not vary
  /// along.
  std::string view(const std::string& name, const StridedArray& x, bool down, bool across,
                   bool output) {
    const Side rows = down ? side(gemm_.row_axes, x) : Side{};
    const Side columns = across ? side(gemm_.column_axes, x) : Side{};
    std::string moved;
    int64 alignment = x.start_alignment();
    const auto move = [&](const std::string& index, int64 stride) {
      if (stride == 0) return;
      moved += join(" + ", index, " * ", parameters().integer(join(name, "_", index), stride));
      alignment = std::gcd(alignment, stride * size_of(x.dtype));
    };
    for (std::size_t a = 0; a < gemm_.batch.size(); ++a) {
      move(join("b", a), x.strides[gemm_.batch_axes[a]]);
    }
    if (output) move("part", part_stride_);
    const std::string data =
        parameters().pointer(name, (output ? "" : "const ") + stored_type(x.dtype), x) + moved;
    if (!rows.linear() || !columns.linear()) return chained_view(name, data, rows, columns);
    const StridedArray array{x.dtype,
                             {down ? gemm_.rows : 1, across ? gemm_.columns : 1},
                             {rows.fastest_stride(), columns.fastest_stride()},
                             static_cast<int>(alignment),
                             x.buffer,
                             x.offset};
    return writer_.view(name, data, array,
                        {down ? "p.rows" : "int64{1}", across ? "p.columns" : "int64{1}"});
  }

  [[nodiscard]] Side side(const std::vector<int>& axes, const StridedArray& x) const {
    return side_along(axes, program_.shape, x.strides);
  }

  /// Before the product, which then hides the wait.
  void load(std::size_t slot) {
    const StridedArray& x = program_.inputs[slot];
    const bool down = side(gemm_.row_axes, x).varies();
    const bool across = side(gemm_.column_axes, x).varies();
    const std::string name = join("x", slot);
    line("const auto ", name, " = load_beside<", variation(down, across), ">(block, zeros, ",
         view(name, x, down, across, false), ", at)");
  }

  void store() {
    const Arithmetic arithmetic(program_, parameters(), "", "");
    std::vector<int> steps(program_.steps.size());
    std::iota(steps.begin(), steps.end(), 0);
    const std::vector<Leaf> leaves = arithmetic.leaves(steps);
    std::vector<std::string> names;
    std::vector<std::string> results;
    for (const Leaf& leaf : leaves) names.push_back(leaf.name);
    for (const Output& output : program_.outputs) results.push_back(Arithmetic::result(output));
    line("const auto results = map(", arithmetic.function(leaves, steps, results), ", ",
         comma_separated(names), ")");
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string name = join("y", i);
      const StridedArray& y = program_.outputs[i].array;
      const std::string value = results.size() == 1 ? "results" : join("get<", i, ">(results)");
      if (store_by_tma(name, y, value)) continue;
      line("block.store(", view(name, y, true, true, true), ", ", value, ", at.row, at.column)");
    }
  }

  bool store_by_tma(const std::string& name, const StridedArray& y, const std::string& value) {
    const Side rows = side(gemm_.row_axes, y);
    const Side columns = side(gemm_.column_axes, y);
    if (!rows.linear() || !columns.linear() || gemm_.batch.size() > 3) return false;
    StridedArray array = y;
    array.shape = gemm_.batch;
    array.strides = side(gemm_.batch_axes, y).strides;
    std::vector<std::string> extents;
    std::string batch;
    for (std::size_t axis = 0; axis < gemm_.batch.size(); ++axis) {
      extents.push_back(parameters().integer(join("matrices", axis), gemm_.batch[axis]));
      batch += join(", b", axis);
    }
    extents.insert(extents.end(), {"p.rows", "p.columns"});
    array.shape.push_back(gemm_.rows);
    array.shape.push_back(gemm_.columns);
    array.strides.push_back(rows.fastest_stride());
    array.strides.push_back(columns.fastest_stride());
    const auto target = writer_.tma_store(name, array, extents, tile_.rows, tile_.columns);
    if (target) line("block.store(", *target, ", ", value, batch, ", at.row, at.column)");
    return target.has_value();
  }

  const Program& program_;
  const Gemm& gemm_;
  const Blocking& tile_;
  const Machine& machine_;
  int64 part_stride_;
  PipelineWriter writer_;
  std::vector<std::string> headers_ = {"kernels/matmul"};
  std::string lines_;
};

}  // namespace

GpuCode emit_gemm(const std::string& schedule, const Program& program, const Gemm& gemm,
                  const Blocking& blocking, const Machine& machine, int64 part_stride) {
  return GemmWriter(program, gemm, blocking, machine, part_stride).write(schedule);
}

}  // namespace tilery::detail::emitter
