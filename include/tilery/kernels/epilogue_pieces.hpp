// Runs an epilogue on one piece of the product after another, in a loop that is not unrolled. A
// long epilogue then fits the instruction cache, and its operands and results take few registers.
#pragma once

#include <tilery/kernels/matmul.hpp>

namespace tilery::kernels {

/// An epilogue made of a `Prefetching` one, whose jobs then count pieces of (Rows, Columns). Its
/// `prefetch` runs one piece ahead, and must give whole tiles.
template <int Rows, int Columns, class Epilogue>
struct InPieces {
  Epilogue each;

  TILERY_KERNEL auto prefetch(const auto& block, const auto& zeros, const auto& job,
                              const auto&... rest) const {
    return fetch(block, zeros, job, 0, rest...);
  }

  template <class Product>
  TILERY_KERNEL void finish(const auto& block, const Product& product, const auto& job, auto next,
                            const auto&... rest) const {
    constexpr uint32 across = Product::extent(1) / Columns;
    constexpr uint32 count = Product::extent(0) / Rows * across;
    TILERY_NO_UNROLL
    for (uint32 piece = 0; piece < count; ++piece) {
      const auto fetched = next;
      if (piece + 1 < count) next = fetch(block, product, job, piece + 1, rest...);
      each.finish(block,
                  ty::extract(product, ty::Shape<Rows, Columns>{}, piece / across, piece % across),
                  job_of<Product>(job, piece), fetched, rest...);
    }
  }

 private:
  template <class Product>
  TILERY_KERNEL static auto job_of(auto job, uint32 piece) {
    constexpr uint32 across = Product::extent(1) / Columns;
    job.row = job.row * (Product::extent(0) / Rows) + piece / across;
    job.column = job.column * across + piece % across;
    return job;
  }

  template <class Product>
  TILERY_KERNEL auto fetch(const auto& block, const Product& product, const auto& job, uint32 piece,
                           const auto&... rest) const {
    return each.prefetch(block, ty::extract(product, ty::Shape<Rows, Columns>{}, 0, 0),
                         job_of<Product>(job, piece), rest...);
  }
};

template <int Rows, int Columns, class Epilogue>
TILERY_KERNEL InPieces<Rows, Columns, Epilogue> in_pieces(const Epilogue& each) {
  return {each};
}

}  // namespace tilery::kernels
