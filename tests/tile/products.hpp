// A matrix product in every form that mma takes, and the sizes on which to check it.
#pragma once

#include "support/arrays.hpp"

namespace support {

/// How an operand lies in memory, and how it reaches mma.
struct Plain {
  static constexpr bool turned = false;
  static constexpr bool piped = false;
  static constexpr bool copied = false;
};
struct Piped : Plain {
  static constexpr bool piped = true;
};
struct Copied : Piped {
  static constexpr bool copied = true;
};
template <class Form>
struct Turned : Form {
  static constexpr bool turned = true;
};

template <class Form>
TILERY_KERNEL auto operand(auto block, const auto& tiles, int64 i, int64 j) {
  if constexpr (Form::copied) {
    using T = typename ty::detail::Plain<decltype(tiles)>::value_type;
    return ty::cast<T>(block.load(tiles, i, j));
  } else if constexpr (Form::turned) {
    return ty::transpose(block.load(tiles, j, i));
  } else {
    return block.load(tiles, i, j);
  }
}

template <int M, int N, class Left, class Right>
struct Product {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c, int steps) const {
    auto total = block.template accumulator<typename decltype(c)::value_type>(ty::shape<M, N>);
    for (int k = 0; k < steps; ++k) {
      total = ty::mma(operand<Left>(block, a, block.id(0), k),
                      operand<Right>(block, b, k, block.id(1)), total);
    }
    block.store(c, total, block.id(0), block.id(1));
  }
};

template <class T, class Form>
struct Operand {
  Array<T, 2> array;

  /// Aligned rows are padded to 16 bytes, so that TMA takes them at any extent.
  Operand(int64 rows, int64 cols, const Values& values, bool aligned)
      : array(turn({rows, cols}), [&](const At& at) { return values(turn(at)); },
              {.padding = -turn({rows, cols})[1] & 15, .shift = aligned ? 0 : 1}) {}

  static At turn(const At& at) { return Form::turned ? At{at[1], at[0]} : at; }

  template <int Rows, int Cols>
  auto tiles() {
    const auto cut = ty::partition(array.view(), ty::shape < Form::turned ? Cols : Rows,
                                   Form::turned ? Rows : Cols >);
    if constexpr (Form::piped) {
      return ty::pipelined(cut);
    } else {
      return cut;
    }
  }
};

inline Values product_of(int m, int n, int k, const Values& left, const Values& right) {
  std::vector<double> sums(int64{m} * n);
  std::vector<double> row(n);
  for (int p = 0; p < k; ++p) {
    for (int j = 0; j < n; ++j) row[j] = right({p, j});
    for (int64 i = 0; i < m; ++i) {
      const double factor = left({i, p});
      for (int j = 0; j < n; ++j) sums[i * n + j] += factor * row[j];
    }
  }
  return [=](const At& at) { return sums[at[0] * n + at[1]]; };
}

/// Whatever lies beyond the common K is NaN, and must not count.
template <class Backend, class T, int M, int N, int K, class Left, class Right, int Threads = 0,
          int Cluster = 0, int Stages = 0>
void check_product() {
  struct Size {
    int m, n, left_k, right_k;
    bool aligned;
  };
  for (const Size size : {Size{M, N, K, K, true}, Size{M + 3, N - 1, 5 * K + 1, 5 * K + 1, true},
                          Size{1, N + 1, K + 1, 2 * K + 2, true}, Size{M, 2, 2 * K, K - 1, true},
                          Size{M - 1, N, K + 2, K + 1, false}, Size{2, 2, 0, 1, true}}) {
    const int common = std::min(size.left_k, size.right_k);
    const int low = ty::detail::is_unsigned_integer<T> ? 0 : -4;
    const Values left = noise(low, 4);
    const Values right = noise(low, 4, 1);
    const double poison = ty::detail::is_float<T> ? not_a_number : 7;
    Operand<T, Left> a(
        size.m, size.left_k, [&](const At& at) { return at[1] < common ? left(at) : poison; },
        size.aligned);
    Operand<T, Right> b(
        size.right_k, size.n, [&](const At& at) { return at[0] < common ? right(at) : poison; },
        size.aligned);
    Array<ty::detail::Accumulated<T>, 2> c({size.m, size.n});
    Backend::template run<Threads, Cluster, Stages>(
        ty::grid((size.m + M - 1) / M, (size.n + N - 1) / N), Product<M, N, Left, Right>{},
        a.template tiles<M, K>(), b.template tiles<K, N>(), c.view(),
        std::max(size.left_k, size.right_k) / K + 1);
    EXPECT_TRUE(c.holds(product_of(size.m, size.n, common, left, right)))
        << "tiles " << M << "x" << N << "x" << K << ", K " << size.left_k << " and " << size.right_k
        << (size.aligned ? "" : ", unaligned");
  }
}

}  // namespace support
