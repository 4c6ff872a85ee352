// Chooses between using memory in place, transposing it and gathering it.

#include "cpu/access.hpp"

#include <bit>

#include <tilery/core/convert.hpp>

#include "graph/terms.hpp"
#include "runtime/element_type.hpp"

namespace tilery::detail::evaluator {
namespace {

int log2_size(DType dtype) { return std::countr_zero(static_cast<unsigned>(size_of(dtype))); }

}  // namespace

Stride Access::stride(const Side& side, int operand) {
  if (side.length() == 1) return {size_of(operands_[operand]->dtype)};
  if (const auto step = side.step(operand)) return {*step};
  return {0, script_.tables.emplace_back(side.table(operand)).data()};
}

Access::Route Access::route(int operand, Form form) {
  const DType dtype = operands_[operand]->dtype;
  const int64 size = size_of(dtype);
  Stride lines;
  Stride width{size};
  if (form != uniform) width = stride(form == by_line ? tiling_.lines() : tiling_.width(), operand);
  if (form == full) lines = stride(tiling_.lines(), operand);

  Route found;
  if (operands_[operand]->start_alignment() >= size && lines.table == nullptr &&
      width.table == nullptr) {
    if (width.step == size) {
      found.path = Path::direct;
    } else if (lines.step == size && tiling_.lines().length() > 1) {
      found.path = Path::transposed;
    }
  }
  found.strides.between_lines = lines;
  found.strides.along_width = width;
  found.memory = assembler_.memory(operand, dtype, form,
                                   found.path == Path::transposed ? width.step : lines.step);
  return found;
}

const MoveRoutines::ForSize& Access::moves_of(DType dtype) const {
  return routines_.moves->sizes[log2_size(dtype)];
}

int Access::load(int list, int operand) {
  const DType dtype = operands_[operand]->dtype;
  const Form form = tiling_.form_of(operand);
  const Route from = route(operand, form);
  if (from.path == Path::direct) return from.memory;
  const bool transposed = from.path == Path::transposed;
  return assembler_.emit(
      list, {.name = transposed ? "transpose" : "gather",
             .routine = transposed ? moves_of(dtype).transpose : moves_of(dtype).gather,
             .form = form,
             .out = assembler_.temporary(dtype, form),
             .in = {from.memory},
             .transposed = transposed,
             .extras = from.strides});
}

int Access::load_bounded(int list, const Step& step) {
  const StridedArray& array = *operands_[step.slot];
  const Form form = tiling_.form_of(step.slot);
  Route from = route(step.slot, form);
  from.strides.begin = step.range.begin * size_of(array.dtype);
  from.strides.end = step.range.end * size_of(array.dtype);
  from.strides.immediate.integer = array.buffer;
  return fetch(list, "bounded load", moves_of(array.dtype).bounded_load, array.dtype, from);
}

int Access::coordinates(int list, const Step& step) {
  Route from = route(step.slot, tiling_.form_of(step.slot));
  from.strides.immediate.integer = log2_size(operands_[step.slot]->dtype);
  return fetch(list, "coordinates", routines_.moves->coordinates[step.type == DType::int32 ? 0 : 1],
               step.type, from);
}

int Access::fetch(int list, std::string_view name, Routine routine, DType dtype,
                  const Route& from) {
  const Form form = assembler_[from.memory].form;
  return assembler_.emit(list, {.name = name,
                                .routine = routine,
                                .form = form,
                                .out = assembler_.temporary(dtype, form),
                                .in = {from.memory},
                                .extras = from.strides});
}

int Access::look_up(int list, const Step& step, int indices) {
  const DType dtype = operands_[step.slot]->dtype;
  const Form form = tiling_.form_of(step.slot) | assembler_[indices].form;
  Route from = route(step.slot, form);
  from.strides.end = step.range.end;
  with_element_type(dtype, [&]<class T>(Type<T>) {
    if constexpr (is_float<T>) {
      from.strides.immediate.integer =
          static_cast<int64>(bit_cast<Bits<sizeof(T)>>(detail::convert<T>(graph::nan)));
    }
  });
  from.strides.lookup_step = step.stride * size_of(dtype);
  return assembler_.emit(list, {.name = "lookup",
                                .routine = moves_of(dtype).lookup,
                                .form = form,
                                .out = assembler_.temporary(dtype, form),
                                .in = {from.memory, indices},
                                .extras = from.strides});
}

int Access::copy(int list, int value, DType dtype, Form form) {
  return assembler_.emit(
      list,
      {.name = "convert",
       .routine =
           routines_.convert[static_cast<int>(assembler_[value].dtype)][static_cast<int>(dtype)],
       .form = form,
       .out = assembler_.temporary(dtype, form),
       .in = {value},
       .elementwise = true,
       .effort = is_paced_conversion(assembler_[value].dtype, dtype)
                     ? (dtype == DType::float32 ? 3 : 6)
                     : 0});
}

int Access::reinterpret(int list, int value, DType dtype) {
  const int result = copy(list, value, assembler_[value].dtype, assembler_[value].form);
  assembler_[result].dtype = dtype;
  return result;
}

int Access::round(int list, int value, DType through) {
  const Register from = assembler_[value];
  const Routine routine = routines_.round[static_cast<int>(through)];
  if (from.dtype != DType::float32 || routine == nullptr) return convert(list, value, through);
  return assembler_.emit(list, {.name = "round",
                                .routine = routine,
                                .form = from.form,
                                .out = assembler_.temporary(from.dtype, from.form),
                                .in = {value},
                                .elementwise = true});
}

int Access::convert(int list, int value, DType dtype, Form form) {
  const Register from = assembler_[value];
  form |= from.form;
  return from.dtype == dtype && from.form == form ? value : copy(list, value, dtype, form);
}

void Access::store(int list, int operand, int value, bool at_source) {
  const DType dtype = operands_[operand]->dtype;
  const int given = value;
  value = convert(list, value, dtype, tiling_.form_of(operand));
  const Form form = assembler_[value].form;
  const Route to = route(operand, form);
  if (to.path != Path::direct) {
    const bool transposed = to.path == Path::transposed;
    assembler_.emit(list,
                    {.name = transposed ? "transpose" : "scatter",
                     .routine = transposed ? moves_of(dtype).transpose : moves_of(dtype).scatter,
                     .form = form,
                     .out = to.memory,
                     .in = {value},
                     .extras = to.strides});
    return;
  }
  const bool is_fresh = assembler_[value].list == list && assembler_[value].base == scratch_base;
  if (value == given && !(at_source && is_fresh)) value = copy(list, value, dtype, form);
  Register& written = assembler_[value];
  written.base = assembler_[to.memory].base;
  written.pitch = assembler_[to.memory].pitch;
  written.offset = 0;
}

}  // namespace tilery::detail::evaluator
