// Modes: a flat layout of plain integers, as a value of fixed capacity that can be a template
// argument. A tile's spread over threads is read through it.
//
// An index is written in mixed radix, first mode fastest; each digit is scaled by its stride:
//
//   modes (2,3):(10,1)     index   0   1   2   3   4   5
//                          digits 0,0 1,0 0,1 1,1 0,2 1,2
//                          result  0  10   1  11   2  12
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>

namespace tilery::detail {

struct Mode {
  int64 extent = 0;
  int64 stride = 0;

  TILERY_KERNEL friend constexpr bool operator==(const Mode& a, const Mode& b) {
    return a.extent == b.extent && a.stride == b.stride;
  }
};

template <int Capacity>
struct Modes : List<Mode, Capacity> {
  /// Adds a slowest mode, keeping the list as short as the function allows.
  TILERY_KERNEL constexpr void append(Mode mode) {
    if (mode.extent == 1) return;
    if (this->count > 0 && this->back().extent * this->back().stride == mode.stride) {
      this->back().extent *= mode.extent;
    } else {
      this->push(mode);
    }
  }

  /// The product of the first `n` extents.
  TILERY_KERNEL constexpr int64 size(int n = Capacity) const {
    int64 product = 1;
    for (int i = 0; i < n && i < this->count; ++i) product *= this->items[i].extent;
    return product;
  }

  /// For 0 <= index < size().
  TILERY_KERNEL constexpr int64 operator()(int64 index) const {
    int64 result = 0;
    for (const Mode& mode : *this) {
      result += index % mode.extent * mode.stride;
      index /= mode.extent;
    }
    return result;
  }
};

}  // namespace tilery::detail
