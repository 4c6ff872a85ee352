// Gathers, scatters and lookups for each size of element; numbers and positions.

#include "cpu/moves.hpp"

#include <cstring>

#include <tilery/core/traits.hpp>

namespace tilery::detail::evaluator {
namespace {

template <int Size, bool Writes>
void move_line(int64 width, std::byte* tile, std::byte* memory, Stride stride) {
  const auto move = [&](int64 i, int64 offset, int64 bytes) {
    std::byte* near = tile + i * Size;
    std::byte* far = memory + offset;
    std::memcpy(Writes ? far : near, Writes ? near : far, bytes);
  };
  if (stride.table != nullptr) {
#pragma GCC unroll 4
    for (int64 i = 0; i < width; ++i) move(i, stride.table[i], Size);
  } else if (stride.step == Size) {
    move(0, 0, width * Size);
  } else {
#pragma GCC unroll 4
    for (int64 i = 0; i < width; ++i) move(i, i * stride.step, Size);
  }
}

template <int Size, bool Writes>
void move_tile(const Instruction& instruction, const TileState& current) {
  const Place& tile = Writes ? instruction.in[0] : instruction.out;
  auto* memory = current.at<std::byte>(Writes ? instruction.out : instruction.in[0]);
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    move_line<Size, Writes>(current.extents[instruction.width], current.at<std::byte>(tile, line),
                            memory + instruction.between_lines.at(line), instruction.along_width);
  }
}

template <int Size>
void look_up(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  const auto inside = [&](int64 index) { return index >= 0 && index < instruction.end; };
  const auto missing = static_cast<Bits<Size>>(instruction.immediate.integer);
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    auto* out = current.at<std::byte>(instruction.out, line);
    std::byte* memory =
        current.at<std::byte>(instruction.in[0]) + instruction.between_lines.at(line);
    const int64* indices = current.at<int64>(instruction.in[1], line);
    if (!instruction.in[1].splat) {
      for (int64 i = 0; i < width; ++i) {
        Bits<Size> word = missing;
        if (inside(indices[i])) {
          const int64 offset = instruction.along_width.at(i) + indices[i] * instruction.lookup_step;
          std::memcpy(&word, memory + offset, Size);
        }
        std::memcpy(out + i * Size, &word, Size);
      }
    } else if (inside(*indices)) {
      move_line<Size, false>(width, out, memory + *indices * instruction.lookup_step,
                             instruction.along_width);
    } else {
      for (int64 i = 0; i < width; ++i) std::memcpy(out + i * Size, &missing, Size);
    }
  }
}

/// Addresses are compared as numbers, since those that are not read may lie outside any array.
template <int Size>
void load_bounded(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  auto* const buffer = static_cast<std::byte*>(current.buffers[instruction.immediate.integer]);
  const int64 start = current.address(instruction.in[0]) - reinterpret_cast<int64>(buffer);
  const auto inside = [&](int64 offset) {
    return offset >= instruction.begin && offset < instruction.end;
  };
  const Stride along = instruction.along_width;
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    auto* out = current.at<std::byte>(instruction.out, line);
    const int64 first = start + instruction.between_lines.at(line);
    if (along.table == nullptr && inside(first) && inside(first + along.at(width - 1))) {
      move_line<Size, false>(width, out, buffer + first, along);
      continue;
    }
    for (int64 i = 0; i < width; ++i) {
      Bits<Size> word = 0;
      if (inside(first + along.at(i))) std::memcpy(&word, buffer + (first + along.at(i)), Size);
      std::memcpy(out + i * Size, &word, Size);
    }
  }
}

/// An operand with no memory has its buffer at address 0, so that an address is an offset in bytes.
template <class T>
void write_coordinates(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  const auto shift = static_cast<int>(instruction.immediate.integer);
  const Stride along = instruction.along_width;
  const auto step = static_cast<T>(along.step >> shift);
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    T* out = current.at<T>(instruction.out, line);
    const auto first = static_cast<T>(
        (current.address(instruction.in[0]) + instruction.between_lines.at(line)) >> shift);
    if (along.table != nullptr) {
      for (int64 i = 0; i < width; ++i) out[i] = first + static_cast<T>(along.table[i] >> shift);
      continue;
    }
#pragma omp simd
    for (int64 i = 0; i < width; ++i) out[i] = first + (static_cast<T>(i) * step);
  }
}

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

Routine by_size(DType dtype, const Routine (&routines)[4]) { return routines[log2_size(dtype)]; }

}  // namespace

Routine gather_routine(DType dtype) {
  return by_size(
      dtype, {move_tile<1, false>, move_tile<2, false>, move_tile<4, false>, move_tile<8, false>});
}

Routine scatter_routine(DType dtype) {
  return by_size(dtype,
                 {move_tile<1, true>, move_tile<2, true>, move_tile<4, true>, move_tile<8, true>});
}

Routine lookup_routine(DType dtype) {
  return by_size(dtype, {look_up<1>, look_up<2>, look_up<4>, look_up<8>});
}

Routine bounded_load_routine(DType dtype) {
  return by_size(dtype, {load_bounded<1>, load_bounded<2>, load_bounded<4>, load_bounded<8>});
}

Routine coordinate_routine(DType type) {
  return type == DType::int32 ? write_coordinates<int32> : write_coordinates<int64>;
}

Routine number_routine(DType type, bool is_slot) {
  if (type == DType::float32) return number_routine<float>(is_slot);
  if (type == DType::float64) return number_routine<double>(is_slot);
  return type == DType::int32 ? number_routine<int32>(is_slot) : number_routine<int64>(is_slot);
}

void write_positions(const Instruction& instruction, const TileState& current) {
  auto* out = current.at<int64>(instruction.out);
  const int64 first = current.position;
  const int64 count = current.extents[instruction.width];
  for (int64 i = 0; i < count; ++i) out[i] = first + i;
}

}  // namespace tilery::detail::evaluator
