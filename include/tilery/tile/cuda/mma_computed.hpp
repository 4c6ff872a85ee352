// wgmma for a right operand that the kernel has computed. It is first written to scratch memory in
// the form that a pipeline would give it.
#pragma once

#include <tilery/tile/cuda/mma_warpgroup.hpp>
#include <tilery/tile/cuda/rearrange.hpp>

namespace tilery::detail {

template <class A, class B>
class ComputedProduct {
  using T = Element<B>;
  using ThreadGroup = ThreadGroupOf<B>;
  using Storage = typename B::Storage_;
  /// The stored rows run along the axis on which a thread has neighbours.
  static constexpr int along = Storage::spread.run(0) > Storage::spread.run(1) ? 0 : 1;
  static constexpr int rows = B::extent(1 - along);
  static constexpr int columns = B::extent(along);
  using Right = Staged<T, Shape<rows, columns>, ThreadGroup, along == 0>;

 public:
  /// Only the largest array of scratch memory is aligned for it, and a kernel that is not pipelined
  /// would lose resident blocks to that.
  TILERY_KERNEL static constexpr bool possible() {
    if constexpr (!is_staged<B> && ThreadGroup::pipelined && sizeof(T) == 2 && rows % 8 == 0 &&
                  (columns == 16 || columns == 32 || columns % 64 == 0) &&
                  sizeof(T) * rows * columns <= max_scratch) {
      return WarpgroupProduct<A, Right>::possible();
    }
    return false;
  }

  template <class C>
  TILERY_KERNEL static void run(C& c, const A& a, const B& b, Interval common) {
    // The left operand goes to its registers first, since that may pass through the same memory.
    const auto& left = WarpgroupProduct<A, Right>::in_place(a);
    auto values = resident(b);
    if (common.size() < B::extent(0) || b.valid_[1].size() < B::extent(1))
      values.values_ = zeroed<0>(b, common).values_;
    const Right right(stage(values), {{common, b.valid_[1]}}, nullptr, 0, Hold::none);
    WarpgroupProduct<Plain<decltype(left)>, Right>::run(c, left, right, common);
  }

 private:
  template <class X>
  TILERY_KERNEL static uint8* stage(const X& tile) {
    constexpr int width = access_width<T>(Storage::spread.run(along));
    auto* const data = scratch<uint8, max_scratch>();
    const ThreadCoordOf<X> coord;
    gpu::note<gpu::Note::operand, sizeof(T) * rows * columns>();
    ThreadGroup::wait();
    TILERY_UNROLL
    for (int v = 0; v < Storage::values; v += width) {
      if (!Storage::first_in_block() || !coord.exists(v)) continue;
      const Point<2> point = coord.point(v);
      write_vector<width, Space::shared>(tile.values_, v,
                                         Right::Stage_::at(data, point[1 - along], point[along]));
    }
    gpu::fence_async();
    ThreadGroup::wait();
    return data;
  }
};

}  // namespace tilery::detail
