// What a CPU's forward and backward kernels share: where a call's rows lie, which keys a query
// sees, and what becomes of its scores.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include <tilery/math/philox.hpp>

#include "cpu/span.hpp"
#include "families/attention/cpu.hpp"

namespace tilery::detail::evaluator {

/// One query's scores for a tile of keys.
template <class T>
struct ScoreRow {
  int64 head;
  int64 query;
  Span keys;
  T* data;
  int64 step;

  [[nodiscard]] T& operator[](int64 key) const { return data[(key - keys.begin) * step]; }
};

/// For one entry of the batch, in one run.
template <class T>
class Sequence {
 public:
  Sequence(const Attention& work, const MatrixRoutines<T>& routines, const Bindings& bindings,
           int64 batch)
      : work_(work), routines_(routines), bindings_(bindings), batch_(batch) {
    if (!work.key_lengths) return;
    const StridedArray& lengths = *work.key_lengths;
    const int64 given =
        lengths.dtype == DType::int32 ? read<int32>(lengths, batch) : read<int64>(lengths, batch);
    length_ = std::clamp<int64>(given, 0, length_);
  }

  [[nodiscard]] const Bindings& bindings() const { return bindings_; }
  [[nodiscard]] int64 batch() const { return batch_; }
  [[nodiscard]] T number(std::optional<int> slot) const {
    return slot ? static_cast<T>(bindings_.scalars[*slot].real) : 0;
  }

  /// An extent of 1 is broadcast.
  [[nodiscard]] std::byte* address(const StridedArray& array, auto... index) const {
    int64 offset = 0;
    int axis = 0;
    ((offset += array.shape[axis] > 1 ? index * array.strides[axis] : 0, ++axis), ...);
    return bindings_.address_of(array) + offset * size_of(array.dtype);
  }
  template <class U>
  [[nodiscard]] U read(const StridedArray& array, auto... index) const {
    U value;
    std::memcpy(&value, address(array, index...), sizeof value);
    return value;
  }

  /// Of a (batch, heads, length, size) array.
  [[nodiscard]] Block rows_of(const StridedArray& array, int64 head, Span rows) const {
    return block_at(array, batch_, head, rows.begin, rows.size());
  }
  /// Likewise for the keys or the values, in one of the tiles below.
  [[nodiscard]] Block cached(const StridedArray& array, int64 head, Span keys) const {
    if (!work_.page_table || keys.size() == 0) return rows_of(array, head, keys);
    const int64 slots = array.shape[2];
    const int64 page = read<int32>(*work_.page_table, batch_, keys.begin / slots);
    return block_at(array, std::clamp<int64>(page, 0, array.shape[0] - 1), head, keys.begin % slots,
                    keys.size());
  }

  /// The first tile of `keys`. It lies in one page, and in one square of a mask.
  [[nodiscard]] Span first_tile(Span keys, int64 longest) const {
    int64 end = std::min(keys.end, keys.begin + longest);
    if (work_.squares) end = std::min(end, round_up<int64>(keys.begin + 1, mask_square));
    if (work_.page_table) end = std::min(end, round_up(keys.begin + 1, work_.keys->shape[2]));
    return {keys.begin, end};
  }

  /// The keys that a query may see. Neither end falls from one query to the next.
  [[nodiscard]] Span keys_of(int64 query) const {
    if (const auto& intervals = work_.query_intervals)
      return {read<int32>(*intervals, query, 0), read<int32>(*intervals, query, 1)};
    const int64 place = query + length_ - work_.queries->shape[2];
    const auto inside = [&](int64 key) { return std::clamp<int64>(key, 0, length_); };
    return {work_.before() ? inside(place - *work_.before()) : 0,
            work_.after() ? inside(place + *work_.after() + 1) : length_};
  }
  [[nodiscard]] Span keys_of(Span queries) const {
    return {keys_of(queries.begin).begin, keys_of(queries.end - 1).end};
  }

  /// Whether a stored mask hides all of a tile from a query, and whether it may change any of it.
  [[nodiscard]] bool is_hidden(int64 head, int64 query, Span keys) const {
    return work_.squares && square(head, query, keys) / 2 != keys.begin / mask_square;
  }
  [[nodiscard]] bool is_touched(int64 head, int64 query, Span keys) const {
    return work_.squares && square(head, query, keys) != keys.begin / mask_square * 2;
  }
  [[nodiscard]] bool sees_all(int64 head, int64 query, Span keys) const {
    const Span own = keys_of(query);
    return own.begin <= keys.begin && keys.end <= own.end && !is_touched(head, query, keys);
  }

  /// Adds the bias to scores that have been scaled and capped, and sets the hidden ones to -inf.
  /// `room` holds a tile's keys.
  void mask(const ScoreRow<T>& row, T* room) const {
    constexpr T hidden = -std::numeric_limits<T>::infinity();
    const auto [begin, end] = row.keys;
    const bool touched = is_touched(row.head, row.query, row.keys);
    if (touched && work_.bias) {
      const StridedArray& bias = *work_.bias;
      const int64 step = bias.shape[3] > 1 ? bias.strides[3] * size_of(bias.dtype) : 0;
      routines_.readers[static_cast<int>(bias.dtype)].pack(
          {address(bias, batch_, row.head, row.query, begin), 1, end - begin, 0, step}, room, 0);
      for (int64 key = begin; key < end; ++key) row[key] += room[key - begin];
    } else if (touched) {
      for (int64 first = begin; first < end; first = round_up<int64>(first + 1, 32)) {
        const auto bits = read<uint32>(*work_.bits, batch_, row.head, row.query, first / 32);
        for (uint32 left = ~bits >> first % 32 << first % 32; left != 0; left &= left - 1) {
          if (const int64 key = first / 32 * 32 + std::countr_zero(left); key < end)
            row[key] = hidden;
        }
      }
    }
    const Span own = keys_of(row.query);
    for (int64 key = begin; key < std::min(own.begin, end); ++key) row[key] = hidden;
    for (int64 key = std::max(own.end, begin); key < end; ++key) row[key] = hidden;
  }

  /// Calls f(key, factor) with what dropout multiplies each probability by. It draws as Dropout in
  /// kernels/attention_scores.hpp does.
  void draw(int64 head, int64 query, Span keys, const auto& f) const {
    const T chance = number(work_.dropout);
    const T growth = chance < 1 ? 1 / (1 - chance) : 0;
    const auto threshold = static_cast<uint32>(chance * 65536);
    const int64 seed =
        work_.seed ? read<int64>(*work_.seed) : bindings_.scalars[*work_.seed_number].integer;
    const Dims& shape = work_.queries->shape;
    const uint64 first = static_cast<uint64>(bindings_.scalars[*work_.offset].integer) +
                         ((batch_ * shape[1] + head) * shape[2] + (query & ~8)) * work_.capacity();
    for (int64 base = keys.begin & ~15; base < keys.end; base += (base & 6) == 6 ? 10 : 2) {
      const Array<uint32, 4> words = philox_words(seed, first + base);
      for (const int64 key : {base, base + 1, base + 8, base + 9}) {
        const uint32 word = words[static_cast<int>((query & 8) / 4 + (key & 8) / 8)];
        const bool kept = (word >> (key & 1) * 16 & 0xffff) >= threshold;
        if (keys.begin <= key && key < keys.end) f(key, static_cast<T>(kept) * growth);
      }
    }
  }

 private:
  [[nodiscard]] Block block_at(const StridedArray& array, int64 outer, int64 head, int64 row,
                               int64 rows) const {
    const int64 size = size_of(array.dtype);
    return {address(array, outer, head, row), rows, array.shape[3], array.strides[2] * size,
            array.strides[3] * size};
  }
  [[nodiscard]] int64 square(int64 head, int64 query, Span keys) const {
    return read<int32>(*work_.squares, batch_, head, query / mask_square, keys.begin / mask_square);
  }

  const Attention& work_;
  const MatrixRoutines<T>& routines_;
  const Bindings& bindings_;
  int64 batch_;
  int64 length_ = work_.capacity();
};

}  // namespace tilery::detail::evaluator
