#include "cuda/row_sums.hpp"

#include <utility>

#include <tilery/core/arithmetic.hpp>

#include "plan/program_builder.hpp"

namespace tilery::detail::emitter {

RowSums split_sums(const Program& program, const Tiling& tiling) {
  RowSums sums{program, {}};
  if (tiling.kind != Tiling::Kind::persistent) return sums;
  const Dims row = program.reduced(program.shape);
  const int64 pitch = round_up<int64>(program.row_length(), 4);
  const auto with_parts = [](Dims numbers, int64 last) { return numbers.push_back(last), numbers; };
  ProgramBuilder total(program.name, with_parts(row, tiling.parts));
  for (Output& output : sums.partial.outputs) {
    if (!output.summed) continue;
    StridedArray result = output.array;
    result.strides = with_parts(program.reduced(result.strides), 0);
    const DType type = program.steps[output.step].type;
    StridedArray parts{.dtype = type,
                       .shape = program.shape,
                       .strides = with_parts(row_major_strides(row), pitch),
                       .buffer = in_scratch,
                       .offset = sums.bytes / size_of(type)};
    sums.bytes += tiling.parts * pitch * size_of(type);
    total.store(result, total.reduce(Reduction::sum, total.load(parts)));

    // Block n writes where row n would lie.
    parts.strides = row_major_strides(program.shape);
    for (int axis = 0; axis < program.parallel_rank; ++axis) {
      parts.strides[axis] = parts.strides[axis] / program.row_length() * pitch;
    }
    output.array = parts;
  }
  sums.total = std::move(total).finish(1U << row.size());
  return sums;
}

}  // namespace tilery::detail::emitter
