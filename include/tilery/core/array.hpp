// Arrays of fixed size and of fixed capacity that work in constant expressions, as template
// arguments and on a GPU.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>

namespace tilery::detail {

template <class T, int N>
struct Array {
  T items[N > 0 ? N : 1];

  TILERY_KERNEL constexpr T& operator[](int i) { return items[i]; }
  TILERY_KERNEL constexpr const T& operator[](int i) const { return items[i]; }
};

/// Unused items stay value-initialised, so that equal lists are the same template argument.
template <class T, int Capacity>
struct List {
  T items[Capacity] = {};
  int count = 0;

  TILERY_KERNEL constexpr T& operator[](int i) { return items[i]; }
  TILERY_KERNEL constexpr const T& operator[](int i) const { return items[i]; }
  TILERY_KERNEL constexpr T& back() { return items[count - 1]; }
  TILERY_KERNEL constexpr const T* begin() const { return items; }
  TILERY_KERNEL constexpr const T* end() const { return items + count; }

  TILERY_KERNEL constexpr void push(const T& item) {
    require(count < Capacity, "a layout has more modes than the limit");
    items[count++] = item;
  }

  TILERY_KERNEL friend constexpr bool operator==(const List& a, const List& b) {
    if (a.count != b.count) return false;
    for (int i = 0; i < a.count; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }
};

}  // namespace tilery::detail
