// Lists the parts of a program.
#include "plan/program.hpp"

#include <algorithm>

namespace tilery::detail {
namespace {

template <class Array>
std::vector<Array*> listed(auto& region) {
  std::vector<Array*> arrays;
  for (Array& input : region.inputs) arrays.push_back(&input);
  for (auto& output : region.outputs) arrays.push_back(&output.array);
  return arrays;
}

}  // namespace

bool Program::is_per_row(const StridedArray& array) const {
  const Dims strides = reduced(array.strides);
  return !strides.empty() && std::ranges::count(strides, 0) == strides.size();
}

bool Program::has(Step::Kind kind) const {
  return std::ranges::find(steps, kind, &Step::kind) != steps.end();
}

std::vector<const StridedArray*> arrays_of(const Region& region) {
  return listed<const StridedArray>(region);
}

std::vector<StridedArray*> arrays_of(Region& region) { return listed<StridedArray>(region); }

StridedArray memory_read_by(const Program& program, const Step& step) {
  const StridedArray& input = program.inputs[step.slot];
  if (step.kind == Step::Kind::load) return input;
  Reach range = step.range;
  if (step.kind == Step::Kind::lookup) {
    const Reach own = reach_of(input.shape, input.strides);
    const Reach moved = reach_of({&step.range.end, 1}, {&step.stride, 1});
    range = {input.offset + own.begin + moved.begin, input.offset + own.end + moved.end - 1};
  }
  return {input.dtype, {range.end - range.begin}, {1}, input.alignment, input.buffer, range.begin};
}

Footprint footprint_of(const Program& program) {
  Footprint footprint;
  if (program.call) {
    footprint.reads = program.call->operands;
    for (const std::optional<StridedArray>& result : program.call->results) {
      if (result) footprint.writes.push_back(*result);
    }
  }
  for (const Output& output : program.outputs) {
    StridedArray& written = footprint.writes.emplace_back(output.array);
    if (output.summed) std::fill_n(written.shape.begin(), program.parallel_rank, 1);
  }
  for (const StridedArray& array : footprint.reads) footprint.bytes += array.bytes();
  for (const StridedArray& array : footprint.writes) footprint.bytes += array.bytes();
  for (const Step& step : program.steps) {
    if (!step.has_input() || step.kind == Step::Kind::coordinate) continue;
    const StridedArray& read = footprint.reads.emplace_back(memory_read_by(program, step));
    footprint.bytes += step.kind == Step::Kind::lookup
                           ? element_count(program.shape) * size_of(read.dtype)
                           : std::min(read.bytes(), program.inputs[step.slot].bytes());
  }
  return footprint;
}

}  // namespace tilery::detail
