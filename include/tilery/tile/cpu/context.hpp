// What a block knows on a CPU, and the checks of `ty::cpu.checked()`.
#pragma once

#include <cstdio>
#include <string>
#include <unordered_map>

#include <tilery/tile/cpu/storage.hpp>
#include <tilery/tile/view.hpp>

namespace tilery::detail {

template <int Rank>
std::string text_of(const Coordinate<Rank>& coordinate) {
  std::string text = "(";
  for (int a = 0; a < Rank; ++a) text += std::to_string(coordinate[a]) + (a + 1 < Rank ? "," : ")");
  return text;
}

/// The block that has stored to each address.
using Writers = std::unordered_map<const void*, Coordinate<3>>;

struct CpuContext {
  using ThreadGroup = Cpu;

  Coordinate<3> ids;
  Coordinate<3> counts;
  Writers* writers;  ///< Null unless the launch is checked.

  [[nodiscard]] int64 id(int dimension) const { return ids[dimension]; }
  [[nodiscard]] int64 count(int dimension) const { return counts[dimension]; }

  static void write(const char* line) { std::puts(line); }

  // One thread's accesses are in order already.
  static void before_read() {}
  static void before_write() {}

  template <class W>
  void before_write(const W& window) const {
    if (writers == nullptr) return;
    for_each_point(window.valid, [&](const auto& point) {
      const Address at = window.locate(point);
      if (at.present) claim(window.view.data_ + at.offset, window.coordinate(point));
    });
  }

  template <int Rank>
  void claim(const void* element, const Coordinate<Rank>& coordinate) const {
    if (writers == nullptr) return;
    const Coordinate<3>& first = writers->try_emplace(element, ids).first->second;
    if (first[0] != ids[0] || first[1] != ids[1] || first[2] != ids[2]) {
      throw Error(Error::Kind::value, "store to " + text_of(coordinate) + ", which block " +
                                          text_of(first) + " has also stored to");
    }
  }

  template <class V>
  void stray(const char* operation, const V& view, const Coordinate<V::rank>& coordinate) const {
    if (writers == nullptr) return;
    throw Error(Error::Kind::value, std::string(operation) + " at " + text_of(coordinate) +
                                        ", outside a view of extents " +
                                        text_of(view.addressing_.extents()));
  }
};

}  // namespace tilery::detail
