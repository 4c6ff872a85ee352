// Products that run while a schedule does something else. Only wgmma can; elsewhere a product is
// done when it has been started. Between `start_product` and `finish_products` a schedule may touch
// neither the accumulator nor the operands, which is why users' kernels do not get this.
#pragma once

#include <tilery/tile/cuda/idle.hpp>
#include <tilery/tile/cuda/mma.hpp>

namespace tilery::detail::kernels {

/// A pipelined tile is zero outside its view, so it may count as valid throughout.
template <class X>
TILERY_KERNEL X zero_padded(X tile) {
  tile.valid_ = whole_box(typename X::Shape_{});
  return tile;
}

/// In place of `tf32`: TMA has rounded both operands, and K is contiguous in them.
struct ArrivesAsTf32 : Tf32 {};

template <class A, class B, class... Option>
TILERY_KERNEL constexpr bool runs_async() {
  constexpr bool rounded = (is_same<Option, ArrivesAsTf32> || ...);
  if constexpr (is_staged<B>) return WarpgroupProduct<A, B>::template possible<rounded>();
  return false;
}

/// c += a * b, or without `Add` c = a * b. The operands are valid throughout.
template <bool Add, class C, class A, class B, class... Option>
TILERY_KERNEL void start_product(C& c, const A& a, const B& b, Option... option) {
  if constexpr (runs_async<A, B, Option...>()) {
    WarpgroupProduct<A, B>::template start<Add>(c, a, b, {0, A::extent(1)});
  } else if constexpr (Add) {
    c = mma(a, b, c, Tf32(option)...);
  } else {
    c = mma(a, b, full_like(c, Element<C>{}), Tf32(option)...);
  }
}

/// Has the compiler finish a tile's values here, and read them afresh from here on.
template <class X>
TILERY_KERNEL void settle([[maybe_unused]] X& tile) {
  if constexpr (gpu::has_warpgroup_mma && !is_same<ThreadGroupOf<X>, Idle> &&
                is_same<Element<X>, float>) {
    gpu::pin(tile.values_.items);
  }
}

/// Waits for all products but the `Later` last, of which none is on `c`.
template <int Later, class C>
TILERY_KERNEL void finish_products(C& c) {
  if constexpr (!is_same<ThreadGroupOf<C>, Idle>) gpu::await_batches<Later>();
  settle(c);
}

/// Gives a pipelined tile's slot back before its variable ends.
template <class X>
TILERY_KERNEL void release([[maybe_unused]] X& tile) {
  if constexpr (is_staged<X>) {
    tile.ring_->release(tile.slot_);
    tile.owner_ = false;
  }
}

/// Takes a pipelined tile's slot over, to release it later than the tile's variable ends.
class Lease {
 public:
  template <class X>
  TILERY_KERNEL void renew(X& tile) {
    ring_ = tile.ring_;
    if (slot_ >= 0) end();
    slot_ = tile.slot_;
    tile.owner_ = false;
  }
  TILERY_KERNEL void end() const { ring_->release(slot_); }

 private:
  Ring* ring_ = nullptr;
  int slot_ = -1;
};

/// Two warpgroups that share the tensor cores fall into step, and then leave them idle together.
/// Taking turns to start their products keeps one's other work under the other's products.
template <class ThreadGroup>
class PingPong {
 public:
  TILERY_KERNEL static constexpr bool needed() {
    if constexpr (!is_same<ThreadGroup, Idle>) return ThreadGroup::threads == 2 * warpgroup_size;
    return false;
  }
  TILERY_KERNEL static uint32 own() {
    return gpu::read_lane(gpu::thread_index() / warpgroup_size, 0);
  }

  /// Once, before any turn.
  TILERY_KERNEL static void open() {
    if (needed() && own() == 1) gpu::give_turn(0);
  }
  TILERY_KERNEL static void take() {
    if (needed()) gpu::await_turn(own());
  }
  TILERY_KERNEL static void pass() {
    if (needed()) gpu::give_turn(1 - own());
  }
};

}  // namespace tilery::detail::kernels
