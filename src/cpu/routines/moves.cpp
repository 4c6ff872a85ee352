// Gathers, scatters, lookups and coordinates, for the instruction set that this file is compiled
// for. Memory is read and written at any alignment.

#include <algorithm>
#include <cstring>

#include <tilery/core/traits.hpp>
#include <tilery/tile/cpu/simd.hpp>

#include "cpu/routines.hpp"
#include "cpu/span.hpp"

namespace tilery::detail::evaluator {
namespace {

template <class Word>
Word word_at(const std::byte* address) {
  Word word;
  std::memcpy(&word, address, sizeof word);
  return word;
}

/// With a step that it knows, the compiler loads whole vectors and shuffles them.
template <int Step, class Word>
void read_every(int64 n, Word* __restrict out, const std::byte* __restrict in) {
#pragma omp simd
  for (int64 i = 0; i < n; ++i) out[i] = word_at<Word>(in + i * Step * int64{sizeof(Word)});
}

template <class Word>
void read_line(int64 n, Word* out, const std::byte* in, const Stride& stride) {
  constexpr int64 size = sizeof(Word);
  if (stride.table != nullptr) {
#pragma GCC unroll 4
    for (int64 i = 0; i < n; ++i) out[i] = word_at<Word>(in + stride.table[i]);
    return;
  }
  switch (const int64 step = stride.step) {
    case size:
      return simd::copy(n * size, reinterpret_cast<std::byte*>(out), in);
    case -size:
      return read_every<-1>(n, out, in);
    case 2 * size:
      return read_every<2>(n, out, in);
    case 3 * size:
      return read_every<3>(n, out, in);
    case 4 * size:
      return read_every<4>(n, out, in);
    default:
#pragma GCC unroll 4
      for (int64 i = 0; i < n; ++i) out[i] = word_at<Word>(in + i * step);
  }
}

template <class Word>
void gather(const Instruction& instruction, const TileState& current) {
  const auto* memory = current.at<std::byte>(instruction.in[0]);
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    read_line(current.extents[instruction.width], current.at<Word>(instruction.out, line),
              memory + instruction.between_lines.at(line), instruction.along_width);
  }
}

template <class Word>
void scatter(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  const Stride along = instruction.along_width;
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    const Word* in = current.at<Word>(instruction.in[0], line);
    auto* out = current.at<std::byte>(instruction.out) + instruction.between_lines.at(line);
    if (along.table == nullptr && along.step == sizeof(Word)) {
      simd::copy(width * along.step, out, reinterpret_cast<const std::byte*>(in));
      continue;
    }
#pragma GCC unroll 4
    for (int64 i = 0; i < width; ++i) std::memcpy(out + along.at(i), in + i, sizeof(Word));
  }
}

template <class Word>
void look_up(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  const auto inside = [end = static_cast<uint64>(instruction.end)](int64 index) {
    return static_cast<uint64>(index) < end;
  };
  const auto missing = static_cast<Word>(instruction.immediate.integer);
  const Stride along = instruction.along_width;
  const int64 step = instruction.lookup_step;
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    Word* out = current.at<Word>(instruction.out, line);
    const std::byte* memory =
        current.at<std::byte>(instruction.in[0]) + instruction.between_lines.at(line);
    const int64* indices = current.at<int64>(instruction.in[1], line);
    const auto each = [&](auto offset) {
#pragma GCC unroll 4
      for (int64 i = 0; i < width; ++i) {
        const int64 index = indices[i];
        out[i] = inside(index) ? word_at<Word>(memory + (offset(i) + index * step)) : missing;
      }
    };
    if (instruction.in[1].splat && inside(*indices)) {
      read_line(width, out, memory + *indices * step, along);
    } else if (instruction.in[1].splat) {
      std::fill_n(out, width, missing);
    } else if (along.table != nullptr) {
      each([&](int64 i) { return along.table[i]; });
    } else {
      each([&](int64 i) { return i * along.step; });
    }
  }
}

/// Those i below `width` for which `first + i * step` lies in `bounds`.
Span inside_of(Span bounds, int64 first, int64 step, int64 width) {
  if (step < 0) return inside_of({1 - bounds.end, 1 - bounds.begin}, -first, -step, width);
  const auto reaching = [&](int64 bound) {
    if (first >= bound) return int64{0};
    return first + (width - 1) * step < bound ? width : divide_up(bound - first, step);
  };
  return {reaching(bounds.begin), reaching(bounds.end)};
}

/// Addresses are compared as numbers, since those that are not read may lie outside any array.
template <class Word>
void load_bounded(const Instruction& instruction, const TileState& current) {
  const int64 width = current.extents[instruction.width];
  auto* const buffer = static_cast<std::byte*>(current.buffers[instruction.immediate.integer]);
  const int64 start = current.address(instruction.in[0]) - reinterpret_cast<int64>(buffer);
  const Span bounds{instruction.begin, instruction.end};
  const Stride along = instruction.along_width;
  for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
    Word* out = current.at<Word>(instruction.out, line);
    const int64 first = start + instruction.between_lines.at(line);
    if (along.table != nullptr) {
      for (int64 i = 0; i < width; ++i) {
        const int64 offset = first + along.table[i];
        out[i] = offset >= bounds.begin && offset < bounds.end ? word_at<Word>(buffer + offset) : 0;
      }
      continue;
    }
    const Span inside = inside_of(bounds, first, along.step, width);
    if (inside.size() < width) std::fill_n(out, width, 0);
    if (inside.size() > 0) {
      read_line(inside.size(), out + inside.begin, buffer + (first + along.at(inside.begin)),
                along);
    }
  }
}

/// `lines` and `width` are those of the input.
template <class Word>
void transpose(const Instruction& instruction, const TileState& current) {
  constexpr int64 size = sizeof(Word);
  simd::transpose(current.extents[instruction.lines], current.extents[instruction.width],
                  current.at<Word>(instruction.out), instruction.out.pitch / size,
                  current.at<Word>(instruction.in[0]), instruction.in[0].pitch / size);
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

void write_positions(const Instruction& instruction, const TileState& current) {
  auto* out = current.at<int64>(instruction.out);
  const int64 first = current.position;
  const int64 count = current.extents[instruction.width];
#pragma omp simd
  for (int64 i = 0; i < count; ++i) out[i] = first + i;
}

template <class Word>
constexpr MoveRoutines::ForSize for_size = {gather<Word>, load_bounded<Word>, look_up<Word>,
                                            scatter<Word>, transpose<Word>};

}  // namespace

extern constinit const MoveRoutines moves = {
    {for_size<uint8>, for_size<uint16>, for_size<uint32>, for_size<uint64>},
    {write_coordinates<int32>, write_coordinates<int64>},
    write_positions};

}  // namespace tilery::detail::evaluator
