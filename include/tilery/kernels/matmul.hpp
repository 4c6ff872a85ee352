// The library's GEMM: persistent blocks, each of which sums one tile after another from two
// pipelined operands, and hands it to an epilogue. Every product in tilery is this kernel with
// other parts, which docs/products.md describes.
#pragma once

#include <tilery/tile.hpp>

#include <tilery/kernels/tile_order.hpp>

namespace tilery::kernels {

namespace ty = tilery;

// An operand gives step k of tile `outer` as (the product's rows or columns, K). `Axes` are the
// batch's axes that its view has, and any `plane` comes before them.

/// For a view of (..., rows or columns, K).
template <int... Axes>
struct KMajor {
  TILERY_KERNEL auto operator()(const auto& block, const auto& tiles,
                                [[maybe_unused]] const auto& job, uint32 outer, int k,
                                auto... plane) const {
    return block.load(tiles, plane..., job.batch[Axes]..., outer, k);
  }
};

/// For a view of (..., K, rows or columns).
template <int... Axes>
struct MMajor {
  TILERY_KERNEL auto operator()(const auto& block, const auto& tiles,
                                [[maybe_unused]] const auto& job, uint32 outer, int k,
                                auto... plane) const {
    return ty::transpose(block.load(tiles, plane..., job.batch[Axes]..., k, outer));
  }
};

/// The usual main loop: the sum of left(k) right(k)^T over a job's steps, with any option of `mma`.
/// With wgmma each step starts before the one before it has finished.
template <auto... Options>
struct Accumulate {
  TILERY_KERNEL auto operator()(const auto& /*block*/, const auto& zeros, const auto& job,
                                const auto& left, const auto& right) const {
    auto sum = ty::async_sum(zeros);
    start(sum, job, left, right);
    return sum.wait();
  }

  /// Returns while the last step is still running.
  TILERY_KERNEL static void start(auto& sum, const auto& job, const auto& left, const auto& right) {
    int k = job.first_step;
    TILERY_NO_UNROLL
    do {
      sum.add(left(k), ty::transpose(right(k)), decltype(Options){}...);
    } while (++k < job.end_step);
  }
};

/// The plainest epilogue. `Axes` are as an operand's.
template <int... Axes>
struct Store {
  TILERY_KERNEL void operator()(const auto& block, const auto& product, const auto& job,
                                const auto& target) const {
    block.store(target, product, job.batch[Axes]..., job.row, job.column);
  }
};

/// An epilogue whose own loads start before the main loop, which then hides their wait. What
/// prefetch(block, zeros, job, rest...) returns is given to `finish` after the job.
template <class Prefetch, class Finish>
struct Prefetching {
  Prefetch prefetch;
  Finish finish;
};
template <class Prefetch, class Finish>
Prefetching(Prefetch, Finish) -> Prefetching<Prefetch, Finish>;

/// A job's part of a matrix, where `product` lies. The view has an extent of 1 along a side that it
/// does not vary along: a bias varies only `Across`. It may be given a `ty::outside`.
template <bool Down, bool Across, class Product>
TILERY_KERNEL auto load_beside(const auto& block, const Product& product, const auto& job,
                               const auto& matrix, auto... outside) {
  using Part = ty::Shape<Down ? Product::extent(0) : 1, Across ? Product::extent(1) : 1>;
  return block.load(matrix, ty::like(product, Part{}), Down ? job.row : 0U,
                    Across ? job.column : 0U, outside...);
}

/// A zero of the type in which `mma` adds products of T.
template <class T>
TILERY_KERNEL auto zero_sum() {
  if constexpr (requires { T{} & T{}; }) {
    return 0;
  } else if constexpr (sizeof(T) == sizeof(double)) {
    return 0.0;
  } else {
    return 0.0F;
  }
}

/// Launch it with the two operands' partitions, and then whatever the epilogue takes.
template <class Order, class Left, class Right, class Loop, class Epilogue>
struct Matmul {
  Order order;
  Left left;
  Right right;
  Loop loop;
  Epilogue epilogue;

  TILERY_KERNEL void operator()(auto block, const auto& a, const auto& b,
                                const auto&... rest) const {
    order(block, [&](const auto& job) {
      const auto left_at = [&](int k, auto... plane) {
        return ty::zero_padded(left(block, a, job, job.row, k, plane...));
      };
      const auto right_at = [&](int k, auto... plane) {
        return ty::zero_padded(right(block, b, job, job.column, k, plane...));
      };
      using A = decltype(first_tile(left_at));
      using B = decltype(first_tile(right_at));
      const auto zeros = block.template accumulator<decltype(zero_sum<typename B::value_type>())>(
          ty::Shape<A::extent(0), B::extent(0)>{});
      const auto sum = [&] { return loop(block, zeros, job, left_at, right_at); };
      around(epilogue, sum, block, zeros, job, rest...);
    });
  }

 private:
  TILERY_KERNEL static void around(const auto& last, const auto& sum, const auto& block,
                                   [[maybe_unused]] const auto& zeros, const auto& job,
                                   const auto&... rest) {
    if constexpr (requires { last.prefetch(block, zeros, job, rest...); }) {
      const auto fetched = last.prefetch(block, zeros, job, rest...);
      last.finish(block, sum(), job, fetched, rest...);
    } else {
      last(block, sum(), job, rest...);
    }
  }

  /// Only its type is ever wanted.
  TILERY_KERNEL static auto first_tile(const auto& operand) {
    if constexpr (requires { Loop::planes; }) {
      return operand(0, 0);
    } else {
      return operand(0);
    }
  }
};
template <class Order, class Left, class Right, class Loop, class Epilogue>
Matmul(Order, Left, Right, Loop, Epilogue) -> Matmul<Order, Left, Right, Loop, Epilogue>;

}  // namespace tilery::kernels
