#include "cpu/numbers.hpp"

#include <tilery/core/traits.hpp>

namespace tilery::detail::evaluator {
namespace {

template <class T, bool IsSlot>
void write_number(const Instruction& instruction, const TileState& current) {
  const Number number =
      IsSlot ? current.scalars[instruction.immediate.integer] : instruction.immediate;
  *current.at<T>(instruction.out) =
      is_integer<T> ? static_cast<T>(number.integer) : static_cast<T>(number.real);
}

template <class T>
Routine number_routine(bool is_slot) {
  return is_slot ? write_number<T, true> : write_number<T, false>;
}

}  // namespace

Routine number_routine(DType type, bool is_slot) {
  if (type == DType::float32) return number_routine<float>(is_slot);
  if (type == DType::float64) return number_routine<double>(is_slot);
  return type == DType::int32 ? number_routine<int32>(is_slot) : number_routine<int64>(is_slot);
}

}  // namespace tilery::detail::evaluator
