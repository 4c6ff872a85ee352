// Pipelined inputs on a CPU. They load as any partition does, but their tiles obey a GPU's rules,
// and a checked launch follows which stages they hold.
#pragma once

#include <memory>
#include <vector>

#include <tilery/tile/async_mma.hpp>
#include <tilery/tile/branch.hpp>
#include <tilery/tile/cpu/context.hpp>
#include <tilery/tile/cpu/memory.hpp>
#include <tilery/tile/cpu/rearrange.hpp>
#include <tilery/tile/cuda/demands.hpp>

namespace tilery {
namespace detail {

template <>
struct BranchScope<CpuThreadGroup<true>> {
  static inline thread_local int open = 0;

  BranchScope() { ++open; }
  BranchScope(const BranchScope&) = delete;
  BranchScope& operator=(const BranchScope&) = delete;
  ~BranchScope() { --open; }
};

/// The stages of one pipelined input, for the block that is running.
class CpuRing {
 public:
  Checks* checks = nullptr;

  void begin_block(Checks* launch, Demand demand, int given_stages) {
    if (demand.slot_bytes == 0) return;
    checks = launch;
    holders_.assign(demand.stages > 0 ? demand.stages : given_stages, {});
    earlier_ = std::move(origins_);
    origins_.clear();
    loads_ = 0;
  }

  /// The stage is held for as long as the result or a copy of it lives.
  template <int Rank>
  std::shared_ptr<void> acquire(const Coordinate<Rank>& origin) {
    require(BranchScope<CpuThreadGroup<true>>::open == 0,
            "a kernel cannot load from a pipeline inside ty::when");
    origins_.insert(origins_.end(), origin.items, origin.items + Rank);
    std::weak_ptr<void>& holder = holders_[loads_++ % holders_.size()];
    require_free_stage(holder.expired());
    std::shared_ptr<void> hold = std::make_shared<char>();
    holder = hold;
    return hold;
  }

  [[nodiscard]] bool repeats_earlier_block() const { return origins_ == earlier_; }

 private:
  std::vector<std::weak_ptr<void>> holders_;
  std::vector<int64> origins_;
  std::vector<int64> earlier_;
  std::size_t loads_ = 0;
};

template <class T, class S, class G>
struct HeldTile : Tile<T, S, CpuThreadGroup<true>, G> {
  std::shared_ptr<void> hold_;

  // NOLINTNEXTLINE(modernize-use-equals-default): `HeldTile{}` must not clear the values.
  HeldTile() {}
  HeldTile(const HeldTile&) = default;
  HeldTile(HeldTile&&) noexcept = default;
  ~HeldTile() = default;
  HeldTile& operator=(const HeldTile&) = delete;  // Copy it with ty::cast to get a variable.
};

template <>
struct StageHold<CpuThreadGroup<true>> {
  std::shared_ptr<void> hold;

  template <class X>
  void take([[maybe_unused]] X& tile) {
    drop();
    if constexpr (requires { tile.hold_; }) hold = std::move(tile.hold_);
  }
  void drop() { hold.reset(); }
};

template <class V, class S, bool Gathers>
struct CpuPipelinedLoad : Partition<V, S> {
  using T = typename V::value_type;
  static constexpr bool pipelined_ = true;
  static constexpr bool gathers_ = Gathers;

  CpuRing* ring_;

  template <class Other>
  CpuPipelinedLoad<Other, S, Gathers> through_(const Other& view) const {
    return {{view}, ring_};
  }

  template <bool Tiled>
  HeldTile<T, S, Grain<1, 1>> next_(const Coordinate<V::rank>& index) const {
    const Window<V, S, Tiled> window(this->view_, index);
    HeldTile<T, S, Grain<1, 1>> tile;
    tile.valid_ = window.valid;
    load_values(Cpu{}, tile, window, T{});
    if (Checks* const checks = ring_->checks) {
      tile.hold_ = ring_->acquire(window.origin);
      for_each_element(window,
                       [&](const void* element, const auto& at) { checks->fetch(element, at); });
    }
    return tile;
  }
};

template <class Arg>
const Arg& on_cpu(const Arg& arg, CpuRing& /*ring*/) {
  return arg;
}
template <class V, class S, Fetch How, int Stages>
CpuPipelinedLoad<V, S, How == Fetch::gather> on_cpu(const Pipelined<V, S, How, Stages>& tiles,
                                                    CpuRing& ring) {
  return {{tiles.view_}, &ring};
}

}  // namespace detail

template <class T, int Rows, int Columns, class G>
auto transpose(const detail::HeldTile<T, Shape<Rows, Columns>, G>& tile) {
  detail::HeldTile<T, Shape<Columns, Rows>, G> result;
  result.valid_ = {{tile.valid_[1], tile.valid_[0]}};
  result.hold_ = tile.hold_;
  relabel_values(detail::Cpu{}, result, tile, detail::Sequence<1, 0>{});
  return result;
}

}  // namespace tilery
