#include "families/matmul/cuda/emit.hpp"

#include <algorithm>
#include <utility>

#include <tilery/kernels/tile_order.hpp>

#include "cuda/arithmetic.hpp"
#include "families/matmul/cuda/epilogue.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

using Loop = Gemm::Loop;

/// The K of the tiles in which SplitFloat reads the floats themselves. They pass through scratch
/// memory, and longer ones would take that from the pipeline's stages.
constexpr int exact_depth = 4;

/// With more rows, Hopper's tensor cores take longer than reading the other operand does.
constexpr int64 most_rows_of_few = 256;

class GemmWriter {
 public:
  GemmWriter(const Gemm& gemm, const Blocking& blocking, const Machine& machine)
      : gemm_(gemm), tile_(blocking), machine_(machine), writer_(machine) {}

  GpuCode write(const std::string& schedule, const Program& program, int64 part_stride) && {
    writer_.include("kernels/matmul");
    parameters().integer("rows", gemm_.rows);
    parameters().integer("columns", gemm_.columns);
    parameters().integer("depth", gemm_.depth);
    const Traffic right = tile_.multicast                       ? Traffic::multicast
                          : gemm_.rows_in_group() <= tile_.rows ? Traffic::load_once
                                                                : Traffic::load;
    // A braced list is evaluated in order, so equal programs get equal texts.
    const std::vector<std::string> parts = {
        scheduler(),
        pipelined("left", gemm_.left, "p.rows", tile_.rows,
                  gemm_.loop == Loop::dequantize ? Traffic::load_once : Traffic::load),
        pipelined("right", gemm_.right, "p.columns", tile_.columns, right), main_loop(),
        emit_epilogue(writer_, program, gemm_, tile_, machine_, part_stride)};
    std::string body = "lib::Matmul{";
    for (const std::string& part : parts) body += join("\n    ", part, ",");
    body.back() = '}';
    if (tile_.ping_pong) {
      writer_.include("fusion/ping_pong_matmul");
      body = join("PingPongMatmul{", body, "}");
    }
    if (!gemm_.groups && std::min(gemm_.rows, gemm_.columns) <= most_rows_of_few)
      writer_.prefetch_weights(program, jobs_);
    return std::move(writer_).finish(entry_name(schedule, program), {}, body, tile_.threads, jobs_);
  }

 private:
  /// An operand's functor, and the view that that reads.
  struct Reading {
    std::string functor;
    std::string view = {};
    bool k_first = false;
  };

  Parameters& parameters() { return writer_.parameters(); }

  std::string small(const std::string& name, int64 value) {
    return join("static_cast<int>(", parameters().integer(name, value), ")");
  }

  /// Of a vector or a matrix, with extents of its own.
  std::string whole_view(const std::string& name, const StridedArray& array) {
    std::vector<std::string> extents;
    for (const int64 extent : array.shape)
      extents.push_back(parameters().integer(join(name, "_extent", extents.size()), extent));
    return writer_.view(name, writer_.pointer(name, array), array, extents);
  }

  std::string scheduler() {
    const int64 columns = divide_up<int64>(gemm_.columns, tile_.columns);
    const int64 steps = divide_up<int64>(gemm_.depth, tile_.depth);
    if (!gemm_.groups) return even_scheduler(columns, steps);
    writer_.include("kernels/grouped_matmul");
    const std::string ends = whole_view("ends", gemm_.groups->ends);
    if (!gemm_.groups_rows()) {
      return join("lib::GroupsOfSteps<", tile_.depth, ", decltype(", ends, ")>{", ends,
                  ", static_cast<int>(p.depth), ", even_scheduler(columns, 1), "}");
    }
    jobs_ = (gemm_.rows / tile_.rows + gemm_.groups->count() + 1) * columns;
    const std::string across = small("column_tiles", columns);
    return join("lib::GroupsOfRows<", tile_.rows, ", decltype(", ends, ")>{", ends,
                ", static_cast<int>(p.rows), ", across, ", ", small("steps", steps), "}");
  }

  std::string even_scheduler(int64 columns, int64 steps) {
    const int pair = tile_.multicast ? 2 : 1;
    // Bands of 2048 rows make the tiles in work about a square.
    const auto order = tilery::kernels::tile_order(
        divide_up<int64>(gemm_.rows, int64{tile_.rows} * pair), columns, steps, gemm_.matrices(),
        tile_.parts, 2048 / (tile_.rows * pair));
    jobs_ = order.count * pair;
    std::string extents = "{}";
    for (std::size_t axis = 1; axis < gemm_.batch.size(); ++axis)
      extents += ", " + parameters().divisor(join("batch", axis), gemm_.batch[axis]);
    return join("lib::Scheduler<", std::max<std::size_t>(gemm_.batch.size(), gemm_.groups ? 1 : 0),
                ", ", pair, ">{", parameters().object("lib::TileOrder", "order", order), ", {",
                extents, "}}");
  }

  /// Adds a pipelined argument, and returns the functor that loads it.
  std::string pipelined(const std::string& name, const GemmOperand& x, const std::string& outer,
                        int extent, Traffic traffic) {
    const int depth = tile_.depth / x.packing;
    const bool sliced = gemm_.groups && !gemm_.groups_rows();
    if (sliced) {
      const StridedArray array = x.matrix(true);
      writer_.add_argument(
          array.dtype, depth, extent,
          writer_.view(name, writer_.pointer(name, array), array, {"p.depth", outer}),
          "ByThreads{}");
      return "lib::StepsOfGroup{}";
    }
    const std::optional<StridedArray> array = x.strided(gemm_.batch);
    if (!array) {
      const Reading reading = read(name, x, outer);
      const auto [rows, columns] =
          reading.k_first ? std::pair(depth, extent) : std::pair(extent, depth);
      writer_.add_argument(
          x.array.dtype, rows, columns, reading.view,
          x.windows ? x.windows->copier(writer_, x.planes(), rows, columns, arrives_as_tf32())
                    : "ByThreads{}");
      return reading.functor;
    }
    writer_.add_array(name, *array, extents_of(name, x, outer), x.m_major() ? depth : extent,
                      x.m_major() ? extent : depth, traffic, arrives_as_tf32(),
                      !skips_missing_rows(gemm_, x, tile_));
    return gemm_.groups && &x == &gemm_.left ? "lib::RowsOfGroup{}" : strided_functor(x);
  }

  Reading read(const std::string& name, const GemmOperand& x, const std::string& outer) {
    const std::string data = writer_.pointer(name, x.array);
    if (x.windows && x.m_major())
      return {"lib::MMajor<>{}", x.windows->view(writer_, name, data, 1), true};
    if (x.windows) {
      writer_.include("kernels/convolution");
      const std::string all = parameters().integer("all_windows", x.windows->count);
      return {join("lib::ImageWindows{", gemm_.batch.empty() ? "0" : outer, ", ", all, "}"),
              x.windows->view(writer_, name, data, x.planes())};
    }
    if (const std::optional<StridedArray> array = x.strided(gemm_.batch)) {
      return {strided_functor(x), writer_.view(name, data, *array, extents_of(name, x, outer)),
              x.m_major()};
    }
    return {"lib::KMajor<>{}", writer_.chained_view(name, data, x.outer, x.depth)};
  }

  static std::string strided_functor(const GemmOperand& x) {
    std::vector<std::string> axes;
    for (std::size_t axis = 0; axis < x.batch.size(); ++axis) {
      if (x.batch[axis] != 0) axes.push_back(std::to_string(axis));
    }
    return join(x.m_major() ? "lib::MMajor<" : "lib::KMajor<", comma_separated(axes), ">{}");
  }

  std::vector<std::string> extents_of(const std::string& name, const GemmOperand& x,
                                      const std::string& outer) {
    std::vector<std::string> extents;
    if (x.plane != 0) extents.push_back(join("int64{", x.planes(), "}"));
    for (std::size_t axis = 0; axis < x.batch.size(); ++axis) {
      if (x.batch[axis] != 0)
        extents.push_back(parameters().integer(join("matrices", axis), gemm_.batch[axis]));
    }
    const std::string depth =
        x.packing == 1 ? "p.depth" : parameters().integer(name + "_depth", length_of(x.depth));
    extents.push_back(x.m_major() ? depth : outer);
    extents.push_back(x.m_major() ? outer : depth);
    return extents;
  }

  /// TMA then rounds the operands, which leaves wgmma nothing to cut off.
  [[nodiscard]] bool arrives_as_tf32() const {
    return gemm_.loop == Loop::tf32 && by_warpgroups(gemm_, machine_);
  }

  std::string main_loop() {
    switch (gemm_.loop) {
      case Loop::plain:
        return "lib::Accumulate<>{}";
      case Loop::tf32:
        return arrives_as_tf32() ? "lib::Accumulate<truncated_tf32>{}" : "lib::Accumulate<tf32>{}";
      case Loop::fast_fp8:
        return "lib::Accumulate<fast_fp8>{}";
      case Loop::split_float:
        writer_.include("kernels/float32_matmul");
        return applied("lib::SplitFloat",
                       {exact("exact_left", gemm_.unsplit->left, "p.rows", tile_.rows),
                        exact("exact_right", gemm_.unsplit->right, "p.columns", tile_.columns)});
      case Loop::promote:
        writer_.include("kernels/fp8_matmul");
        return applied("lib::Promote", {scales("left_scales", gemm_.left, false, tile_.rows),
                                        scales("right_scales", gemm_.right, true, tile_.columns)});
      case Loop::dequantize:
        break;
    }
    writer_.include("kernels/quantized_matmul");
    const Scales& scales = gemm_.left.scales.value();
    const std::string view = whole_view("scales", scales.array);
    const bool paired = scales.array.shape[1] > 1 && scales.depth < tile_.depth;
    return applied(
        paired ? join("lib::Dequantize<decltype(", view, "), lib::Symmetric, true>")
               : "lib::Dequantize",
        {parameters().divisor("steps_in_group", divide_up<int64>(scales.depth, tile_.depth)), view,
         scales.zeros ? whole_view("zeros", *scales.zeros) : "lib::Symmetric{}"});
  }

  static std::string applied(const std::string& type, const std::vector<std::string>& members) {
    return join(type, "{", comma_separated(members), "}");
  }

  std::string exact(const std::string& name, const GemmOperand& x, const std::string& outer,
                    int extent) {
    const auto [functor, view, k_first] = read(name, x, outer);
    return join("\n      ", functor, ", partition(", view, ", Shape<",
                k_first ? exact_depth : extent, ", ", k_first ? extent : exact_depth, ">{})");
  }

  std::string scales(const std::string& name, const GemmOperand& x, bool right, int extent) {
    if (!x.scales) return "lib::Unscaled{}";
    const bool each = x.scales->outer == 1;
    const StridedArray& array = x.scales->array;
    const std::string view = whole_view(name, each && right ? array.permuted({1, 0}) : array);
    return join(each ? join("lib::LineScales<", right ? "true" : "false")
                     : join("lib::BlockScales<", x.scales->outer / extent),
                ", decltype(", view, ")>{", view, "}");
  }

  const Gemm& gemm_;
  const Blocking& tile_;
  const Machine& machine_;
  PipelineWriter writer_;
  int64 jobs_ = 0;  ///< The most that there can be.
};

}  // namespace

GpuCode emit_gemm(const std::string& schedule, const Program& program, const Gemm& gemm,
                  const Blocking& blocking, const Machine& machine, int64 part_stride) {
  return GemmWriter(gemm, blocking, machine).write(schedule, program, part_stride);
}

}  // namespace tilery::detail::emitter
