// Lookahead: fetches the next block's rows during this block's passes over its tiles.
//
// Each operation on a tile is one pass, and all but the loads and stores work in cache. Left alone,
// memory would be idle during those, and the arithmetic during the others. So a load or store notes
// the memory that follows its own, and every later pass fetches a share of that as it goes.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>

namespace tilery::detail {

/// A pass fetches once for this many elements.
inline constexpr int strip_length = 64;

/// One pass's share.
struct Fetches {
  uint64 address;
  uint64 step;

  void next() {
    __builtin_prefetch(__builtin_bit_cast(const void*, address), 0, 2);
    __builtin_prefetch(__builtin_bit_cast(const void*, address + step / 2), 0, 2);
    address += step;
  }
};

class Lookahead {
 public:
  /// Notes memory that will be wanted. Returns false if passes have lately been too few to fetch
  /// it.
  bool want(const void* first, int64 bytes) {
    if (++notes_ % notes_between_paces == 0) {
      // The quarter more keeps the fetches well ahead of their use.
      pace_ = divide_up(wanted_ + wanted_ / 4, greatest<int64>(strips_, 1));
      wanted_ = strips_ = 0;
    }
    wanted_ += bytes;
    if (pace_ > fastest_pace) return false;
    const auto address = reinterpret_cast<uint64>(first);
    // What is being used now is past fetching, and so is all that was wanted before it.
    for (uint32 i = begin_; i != end_; ++i) {
      if (queue_[i % capacity].end == address) begin_ = i + 1;
    }
    if (end_ - begin_ == capacity) ++begin_;
    queue_[end_++ % capacity] = {address, address + bytes};
    return true;
  }

  Fetches take(int64 strips) {
    strips_ += strips;
    // With nothing to fetch, a pass asks for what is in cache, which is quicker than a branch.
    if (begin_ == end_) return {reinterpret_cast<uint64>(this), 0};
    Span& span = queue_[begin_ % capacity];
    const uint64 left = span.end - span.next;
    const Fetches share{span.next, static_cast<uint64>(pace_)};
    span.next += pace_ * strips;
    if (left <= static_cast<uint64>(pace_ * strips)) ++begin_;
    return share;
  }

 private:
  static constexpr uint32 capacity = 4;
  /// Most blocks make a number of notes that divides this, so that whole blocks are measured.
  static constexpr uint32 notes_between_paces = 12;
  /// Two cache lines.
  static constexpr int64 fastest_pace = 128;

  struct Span {
    uint64 next;
    uint64 end;
  };

  Span queue_[capacity] = {};
  uint32 begin_ = 0;
  uint32 end_ = 0;
  uint32 notes_ = 0;
  int64 wanted_ = 0;  ///< The bytes noted, and the strips passed over, since the pace was set.
  int64 strips_ = 0;
  int64 pace_ = fastest_pace / 2;  ///< Bytes for each strip.
};

inline constinit thread_local Lookahead lookahead;

/// Calls f(first, count) for strips that cover `Length` elements. A pass that takes `Effort` times
/// as long as a copy fetches that much more.
template <int Length, int Effort = 1, class F>
void for_each_strip(const F& f) {
  constexpr int whole = Length / strip_length * strip_length;
  if constexpr (whole > 0) {
    Fetches fetches = lookahead.take(whole / strip_length * Effort);
    for (int64 first = 0; first < whole; first += strip_length) {
      for (int i = 0; i < Effort; ++i) fetches.next();
      f(first, strip_length);
    }
  }
  if constexpr (whole < Length) f(whole, Length - whole);
}

}  // namespace tilery::detail
