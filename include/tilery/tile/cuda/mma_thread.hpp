// mma by FMAs. A thread reads a few steps of K for each of its rows and columns, in the
// widest vectors that the operands allow, and uses each value for a whole row or column of sums.
#pragma once

#include <tilery/core/convert.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/cuda/mma_operands.hpp>

namespace tilery::detail {

template <class T, class C, class Left, class Right>
class ThreadProduct {
  using Sum = Element<C>;
  using Storage = typename C::Storage_;

  /// How many rows (0) or columns (1) a thread has.
  template <int Axis>
  static constexpr int count = Storage::spread.size(Unit::value, Storage::spread.on(Axis));

  /// How many of them one read of an operand covers.
  template <int Axis, class Operand>
  static constexpr int group =
      Operand::across ? access_width<T>(gcd(Storage::spread.run(Axis), C::extent(Axis))) : 1;

 public:
  /// c += the product over K from `first`, for `Count`; if `Masked`, only where it is in `common`.
  template <bool Masked, int Count>
  TILERY_KERNEL static void add(C& c, const Left& left, const Right& right, int first,
                                Interval common) {
    constexpr int depth = Masked ? 1 : gcd<int>(Count, least<int>(4, 16 / sizeof(T)));
    // Each iteration takes two steps, so that the second's reads can start during the first.
    constexpr int turn = Masked ? 1 : gcd(Count, 2 * depth);
    Interval range{first, first + Count};
    if constexpr (Masked) range = intersect(range, common);
    const ThreadCoordOf<C> coord;
    TILERY_NO_UNROLL
    for (int k = range.begin; k < range.end; k += turn) {
      const auto rows = left.from(coord.origin[0], k);
      const auto columns = right.from(coord.origin[1], k);
      TILERY_UNROLL
      for (int done = 0; done < turn; done += depth) step<depth>(c, coord, rows, columns, done);
    }
  }

 private:
  /// The value that is the thread's i-th along an axis, and its first along the other.
  template <int Axis>
  TILERY_KERNEL static constexpr int value(int i) {
    return evaluate<Storage::spread.place(Unit::value, Storage::spread.on(Axis))>(i);
  }

  template <int Depth, class Rows, class Columns>
  TILERY_KERNEL static void step(C& c, const ThreadCoordOf<C>& coord, const Rows& rows,
                                 const Columns& columns, int k) {
    Array<Array<Sum, Depth>, count<0>> a;
    TILERY_UNROLL
    for (int i = 0; i < count<0>; i += group<0, Left>) read<0, Left>(&a[i], coord, rows, i, k);
    TILERY_UNROLL
    for (int first = 0; first < count<1>; first += group<1, Right>) {
      Array<Array<Sum, Depth>, group<1, Right>> b;
      read<1, Right>(b.items, coord, columns, first, k);
      TILERY_UNROLL
      for (int d = 0; d < Depth; ++d) {
        TILERY_UNROLL
        for (int j = 0; j < group<1, Right>; ++j) {
          TILERY_UNROLL
          for (int i = 0; i < count<0>; ++i) {
            Sum& sum = c.values_.items[value<0>(i) + value<1>(first + j)];
            sum = fn::Fma{}(a[i][d], b[j][d], sum);
          }
        }
      }
    }
  }

  /// Reads the group of rows or columns that starts at the thread's i-th.
  template <int Axis, class Operand, int Depth, class At>
  TILERY_KERNEL static void read(Array<Sum, Depth>* to, const ThreadCoordOf<C>& coord, const At& at,
                                 int i, int k) {
    constexpr int size = group<Axis, Operand>;
    constexpr int width = Operand::across ? size : access_width<T>(Depth);
    const int v = value<Axis>(i);
    Registers<T, size * Depth> values{};
    if (coord.template within<Axis, 0>(v, {0, C::extent(Axis)})) {
      TILERY_UNROLL
      for (int x = 0; x < size * Depth; x += width) {
        read_vector<width>(values, x, at(coord.step(v)[Axis], k + x / size));
      }
    }
    TILERY_UNROLL
    for (int x = 0; x < size * Depth; ++x) to[x % size][x / size] = convert<Sum>(values[x]);
  }
};

}  // namespace tilery::detail
