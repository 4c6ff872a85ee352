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

/// The checks take a third of a small kernel's compilation, so only a launch that `MayCheck` has
/// them.
template <bool Pipelined, bool MayCheck>
struct CpuContext {
  using ThreadGroup = CpuThreadGroup<Pipelined>;

  // These are references because a kernel copies its block in wide moves. Reading what narrower
  // stores have just written, those would wait for all of the previous block's stores to land.
  const Coordinate<3>& ids;
  const Coordinate<3>& counts;
  Checks* checks;  ///< Null unless the launch is checked.

  [[nodiscard]] int64 id(int dimension) const { return ids[dimension]; }
  [[nodiscard]] int64 count(int dimension) const { return counts[dimension]; }

  static void write(const char* line) { std::puts(line); }

  void fence() const {
    // A read-modify-write, because ThreadSanitizer does not understand a plain fence.
    static int word = 0;
    __atomic_fetch_add(&word, 0, __ATOMIC_SEQ_CST);
    if_checked([](auto& all) { all.fence(); });
  }

  template <class... Early>
  void wait_for_previous_kernel(const Early&... /*early*/) const {
    if_checked([](auto& all) { all.wait_for_previous_kernel(); });
  }

  // One thread's accesses are in order already.
  static void before_read() {}
  static void before_write() {}

  template <class W>
  void before_write(const W& window) const {
    if_checked([&](auto& all) { claim_all(all, window); });
  }

  template <class P, class X, class... Is>
  void before_output(const P& tiles, const X& /*tile*/, const Is&... index) const {
    if_checked([&](auto& all) {
      const Window<decltype(tiles.view_), typename X::Shape_, true> window(
          tiles.view_, index_among<P::rank>(index...));
      for_each_element(window,
                       [&](const void* element, const auto& /*at*/) { all.mark_output(element); });
    });
  }

  template <int Rank>
  void claim(const void* element, const Coordinate<Rank>& coordinate, bool atomic) const {
    if_checked([&](auto& all) { all.change(element, coordinate, atomic); });
  }

  template <int Rank>
  void fetch(const void* element, const Coordinate<Rank>& coordinate) const {
    if (Pipelined) if_checked([&](auto& all) { all.fetch(element, coordinate); });
  }

  template <class V>
  void stray(const char* operation, const V& view, const Coordinate<V::rank>& coordinate) const {
    if_checked([&](auto& /*all*/) {
      throw Error(Error::Kind::value, std::string(operation) + " at " + text_of(coordinate) +
                                          ", outside a view of extents " +
                                          text_of(view.addressing_.extents()));
    });
  }

  template <class F>
  void if_checked([[maybe_unused]] const F& f) const {
    if constexpr (MayCheck) {
      if (checks != nullptr) f(*checks);
    }
  }

  /// It takes a copy of the window, for the reason that load_runs does.
  template <class W>
  [[gnu::noinline]] static void claim_all(Checks& all, W window) {
    for_each_element(window,
                     [&](const void* element, const auto& at) { all.change(element, at, false); });
  }
};

}  // namespace tilery::detail
