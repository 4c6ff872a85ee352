// An epilogue is a pointwise script whose first input is the product.

#include "cpu/epilogue.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cpu/tiling.hpp"

namespace tilery::detail::evaluator {
namespace {

constexpr int64 tile_elements = 4096;
constexpr int64 widest_tile = 256;

/// The product comes before the other operands.
constexpr int first_stored_base = first_operand_base + 1;

Program reading_the_product(Program program) {
  program.inputs.insert(program.inputs.begin(), {program.steps[0].type});
  for (Step& step : program.steps) {
    if (step.kind == Step::Kind::load) ++step.slot;
  }
  program.steps[0].kind = Step::Kind::load;
  program.steps[0].slot = 0;
  return program;
}

Side side_of(Axis axis, int64 length, int64 product_stride) {
  axis.extent = length;
  axis.strides.insert(axis.strides.begin(), product_stride);
  if (length == 1) return {{}, 1};
  return {{std::move(axis)}, length};
}

}  // namespace

OutputAxes::OutputAxes(const Program& program)
    : first_output(static_cast<int>(program.inputs.size())) {
  const std::vector<const StridedArray*> operands = arrays_of(program);
  for (int a = 0; a < program.shape.size(); ++a) {
    Axis axis{program.shape[a], {}};
    for (const StridedArray* operand : operands)
      axis.strides.push_back(operand->strides[a] * size_of(operand->dtype));
    if (a + 1 == program.shape.size()) {
      columns = std::move(axis);
    } else if (axis.extent > 1) {
      const auto continues = [&](int64 slow, int64 fast) { return slow == fast * axis.extent; };
      if (!rows.empty() && std::ranges::equal(rows.back().strides, axis.strides, continues)) {
        axis.extent *= rows.back().extent;
        rows.pop_back();
      }
      rows.push_back(std::move(axis));
    }
  }
  if (rows.empty()) rows.push_back({1, std::vector<int64>(operands.size())});
}

bool OutputAxes::is_column_major() const {
  if (rows.back().extent == 1 || columns.extent == 1) return rows.back().extent > 1;
  return std::abs(rows.back().strides[first_output]) < std::abs(columns.strides[first_output]);
}

Epilogue::Epilogue(const Program& program, const Routines& routines, const Source& source,
                   std::string* listing)
    : axes_(program),
      origins_(origins_of(program)),
      source_(source),
      column_major_(axes_.is_column_major()),
      output_size_(size_of(program.outputs[0].array.dtype)) {
  source_.pitch *= size_of(program.steps[0].type);
  source_.step *= size_of(program.steps[0].type);
  source_.rows = std::min(source.rows, axes_.rows.back().extent);
  source_.columns = std::min(source.columns, axes_.columns.extent);
  int64& width = column_major_ ? source_.rows : source_.columns;
  int64& lines = column_major_ ? source_.columns : source_.rows;
  width = std::min(width, std::max(widest_tile, tile_elements / lines));
  lines = std::min(lines, tile_elements / width);

  Tiling tiling{.traversal = Traversal::pointwise,
                .columns = false,
                .parallel = side_of(axes_.rows.back(), source_.rows, source_.pitch),
                .reduced = side_of(axes_.columns, source_.columns, source_.step),
                .ragged = true};
  if (column_major_) std::swap(tiling.parallel, tiling.reduced);
  script_ = write_script(reading_the_product(program), tiling, routines, listing);
}

int64 Epilogue::scratch_bytes() const {
  return script_.scratch_bytes + (first_stored_base + std::ssize(origins_)) * int64{sizeof(void*)};
}

std::byte* Epilogue::locate(const Bindings& bindings, int operand, int64 row, int64 column) const {
  int64 offset = origins_[operand].offset + column * axes_.columns.strides[operand];
  for (auto a = std::ssize(axes_.rows) - 1; a > 0; row /= axes_.rows[a--].extent)
    offset += row % axes_.rows[a].extent * axes_.rows[a].strides[operand];
  offset += row * axes_.rows[0].strides[operand];
  return static_cast<std::byte*>(bindings.buffers[origins_[operand].buffer]) + offset;
}

std::byte* Epilogue::address(const Bindings& bindings, int64 row, int64 column) const {
  return locate(bindings, axes_.first_output, row, column);
}

simd::Upcoming Epilogue::upcoming(const Bindings& bindings, Span rows, Span columns) const {
  const Block block{address(bindings, rows.begin, columns.begin), rows.size(), columns.size(),
                    axes_.rows.back().strides[axes_.first_output],
                    axes_.columns.strides[axes_.first_output]};
  return block.upcoming(output_size_);
}

void Epilogue::run(const Bindings& bindings, std::byte* scratch, void* block, Span rows,
                   Span columns) const {
  TileState current{.bases = reinterpret_cast<std::byte**>(scratch + script_.scratch_bytes),
                    .scalars = bindings.scalars};
  current.bases[scratch_base] = scratch;
  const int64 run = axes_.rows.back().extent;
  for (int64 row = rows.begin, count = 0; row < rows.end; row += count) {
    count = std::min({source_.rows, rows.end - row, run - row % run});
    for_pieces(columns, source_.columns, [&](Span piece) {
      current.extents[column_major_ ? tile_width : tile_lines] = count;
      current.extents[column_major_ ? tile_lines : tile_width] = piece.size();
      current.bases[first_operand_base] = static_cast<std::byte*>(block) +
                                          (row - rows.begin) * source_.pitch +
                                          (piece.begin - columns.begin) * source_.step;
      for (int k = 0; k < std::ssize(origins_); ++k)
        current.bases[first_stored_base + k] = locate(bindings, k, row, piece.begin);
      // What is the same all over one tile may still differ in the next.
      for (const Instructions* code : {&script_.prologue, &script_.passes[0].body}) {
        for (const Instruction& instruction : *code) instruction.routine(instruction, current);
      }
    });
  }
}

}  // namespace tilery::detail::evaluator
