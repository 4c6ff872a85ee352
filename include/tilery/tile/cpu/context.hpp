// What a block knows on a CPU.
#pragma once

#include <cstdio>

#include <tilery/tile/cpu/checks.hpp>
#include <tilery/tile/cpu/storage.hpp>
#include <tilery/tile/transfer.hpp>

namespace tilery::detail {

/// Calls f(address, coordinate) for each valid element of a window that is in memory.
template <class W, class F>
void for_each_element(const W& window, const F& f) {
  for_each_point(window.valid, [&](const auto& point) {
    const Address at = window.locate(point);
    if (at.present) f(window.view.data_ + at.offset, window.coordinate(point));
  });
}

template <bool Pipelined>
struct CpuContext {
  using ThreadGroup = CpuThreadGroup<Pipelined>;

  Coordinate<3> ids;
  Coordinate<3> counts;
  Checks* checks;  ///< Null unless the launch is checked.

  [[nodiscard]] int64 id(int dimension) const { return ids[dimension]; }
  [[nodiscard]] int64 count(int dimension) const { return counts[dimension]; }

  static void write(const char* line) { std::puts(line); }

  void fence() const {
    // A read-modify-write, because ThreadSanitizer does not understand a plain fence.
    static int word = 0;
    __atomic_fetch_add(&word, 0, __ATOMIC_SEQ_CST);
    if (checks != nullptr) checks->fence();
  }

  // One thread's accesses are in order already.
  static void before_read() {}
  static void before_write() {}

  template <class W>
  void before_write(const W& window) const {
    if (checks == nullptr) return;
    for_each_element(window,
                     [&](const void* element, const auto& at) { claim(element, at, false); });
  }

  template <class P, class X, class... Is>
  void before_output(const P& tiles, const X& /*tile*/, const Is&... index) const {
    if (checks == nullptr) return;
    const Window<decltype(tiles.view_), typename X::Shape_, true> window(
        tiles.view_, index_among<P::rank>(index...));
    for_each_element(
        window, [&](const void* element, const auto& /*at*/) { checks->mark_output(element); });
  }

  template <int Rank>
  void claim(const void* element, const Coordinate<Rank>& coordinate, bool atomic) const {
    if (checks != nullptr) checks->change(element, coordinate, atomic);
  }

  template <int Rank>
  void fetch(const void* element, const Coordinate<Rank>& coordinate) const {
    if (Pipelined && checks != nullptr) checks->fetch(element, coordinate);
  }

  template <class V>
  void stray(const char* operation, const V& view, const Coordinate<V::rank>& coordinate) const {
    if (checks == nullptr) return;
    throw Error(Error::Kind::value, std::string(operation) + " at " + text_of(coordinate) +
                                        ", outside a view of extents " +
                                        text_of(view.addressing_.extents()));
  }
};

}  // namespace tilery::detail
