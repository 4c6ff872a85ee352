// The frame for contiguous rows that start and end anywhere. A row is a body of whole, aligned
// vectors between two short ends:
//
//   columns   0 1 2 | 3 4 5 6 | 7 8 9 10 | 11 12
//             head  |        body        | tail
//
// Tiles cover the body, and so need no mask inside a vector. One small tile holds head and tail.
#pragma once

#include <tilery/fusion/frame.hpp>
#include <tilery/tile/cuda/storage.hpp>

namespace tilery::detail::kernels {

/// In place of a tile index: this part of the head's elements followed by the tail's.
struct Ends {
  Interval part;
};

/// A held operand.
template <class Body, class Rest>
struct WithEnds {
  Body body;
  Rest ends;
};

template <class Body, class Rest>
TILERY_KERNEL WithEnds<Body, Rest> afresh(const WithEnds<Body, Rest>& x, uint32 zero) {
  return {afresh(x.body, zero), x.ends};
}

/// A tile has one row. Operands that vary along it have one stride, and if they are full, lie
/// alike.
///
/// The ends have one element a thread, and so join a reduction with no exchange of their own. For a
/// scan, which must take them before and after the body, every warp has `Copies` of them instead.
template <class Context, class S, int Vector, bool Copies = false>
class ShiftedFrame : public Frame<Context, S, Vector> {
  using Base = Frame<Context, S, Vector>;
  using Index = Coordinate<2>;
  using ThreadGroup = typename Context::ThreadGroup;
  using Each = Shape<1, Copies ? warp_size : ThreadGroup::threads * ThreadGroup::cluster>;
  using EndsStorage =
      InRegisters<ThreadGroup, default_spread(ints_of(Each{}), 1,
                                              {ThreadGroup::threads, ThreadGroup::cluster, 1})>;
  using EndsForm = Like<Each, EndsStorage>;

 public:
  static constexpr bool shifted = true;
  static constexpr bool copies_ends = Copies;

  using Base::Base;

  /// Finds the body of this block's row, as this operand has it.
  template <class V>
  TILERY_KERNEL void shift_for(const Viewed<along_both, V>& x) {
    const uint64 start = reinterpret_cast<uint64>(x.view.data_) % 16 / sizeof(*x.view.data_) +
                         x.view.addressing_.locate({{this->own_[0], 0}}).offset;
    const bool exists = this->own_[0] < this->lengths_[0];
    const int64 length = exists ? this->lengths_[1] : 0;
    head_ = exists ? static_cast<int>(-start % Vector) : 0;
    body_ = (length - head_) & -Vector;
    count_ = static_cast<int>(length - body_);
  }

  template <class X>
  TILERY_KERNEL auto hold(const X& x) const {
    if constexpr ((X::varies & along_cols) == 0) {
      return Base::hold(x);
    } else {
      const auto body = fetch(x, this->own_);
      const auto rest = fetch(x, ends());
      return WithEnds<Plain<decltype(body)>, Plain<decltype(rest)>>{body, rest};
    }
  }

 protected:
  using Base::fetch;

  /// Of the blocks that share a row, the first has its head and the last its tail.
  TILERY_KERNEL Ends ends() const {
    return {{this->own_[1] == 0 ? 0 : head_,
             this->own_[1] + 1 == this->block_.count(0) ? count_ : head_}};
  }
  TILERY_KERNEL Ends head() const { return {{ends().part.begin, head_}}; }
  TILERY_KERNEL Ends tail() const { return {{head_, ends().part.end}}; }

  template <int Varies, class V>
  TILERY_KERNEL auto fetch(const Viewed<Varies, V>& x, const Index& at) const {
    if constexpr ((Varies & along_cols) == 0) {
      return Base::fetch(x, at);
    } else {
      return Base::fetch(body_of(x), Index{{0, at[1]}});
    }
  }

  template <int Varies, class V>
  TILERY_KERNEL auto fetch(const Viewed<Varies, V>& x, Ends at) const {
    using T = typename V::value_type;
    if constexpr ((Varies & along_cols) == 0) {
      return Base::fetch(x, this->own_);
    } else {
      return generate<EndsForm>([&](const Point<2>& point) {
        return at.part.contains(point[1]) ? *address(x, column(point[1])) : T{};
      });
    }
  }

  template <class T>
  TILERY_KERNEL auto fetch(Positions<T, 1> /*positions*/, const Index& at) const {
    return Base::template count_from<T, 1, Like<S, typename Base::Storage>>(head_ +
                                                                            at[1] * S::extent(1));
  }

  template <class T>
  TILERY_KERNEL auto fetch(Positions<T, 1> /*positions*/, Ends /*at*/) const {
    return generate<EndsForm>(
        [&](const Point<2>& point) { return static_cast<T>(column(point[1])); });
  }

  template <class Body, class Rest>
  TILERY_KERNEL const Body& fetch(const WithEnds<Body, Rest>& x, const Index& /*at*/) const {
    return x.body;
  }
  template <class Body, class Rest>
  TILERY_KERNEL const Rest& fetch(const WithEnds<Body, Rest>& x, Ends /*at*/) const {
    return x.ends;
  }

  template <int Varies, class V, class X>
  TILERY_KERNEL void put(const Viewed<Varies, V>& y, const X& tile, const Index& at) const {
    if constexpr ((Varies & along_cols) == 0) {
      Base::put(y, tile, at);
    } else {
      Base::put(body_of(y), tile, Index{{0, at[1]}});
    }
  }

  template <int Varies, class V, class X>
  TILERY_KERNEL void put(const Viewed<Varies, V>& y, const X& tile, Ends at) const {
    const int own = ThreadCoord<EndsStorage, Each>().origin[1];
    if (at.part.contains(own) && EndsStorage::first_copy())
      *address(y, column(own)) = as<typename V::value_type>(tile).values_[0];
  }

  template <int A>
  TILERY_KERNEL auto bounds(const Index& at) const {
    return Base::template bounds<A>(at, body_);
  }

  template <int A>
  TILERY_KERNEL auto bounds(Ends at) const {
    Tile<bool, Each, EndsStorage, Grain<0, 1>> tile;
    tile.values_ = {};
    tile.valid_[1] = at.part;
    return tile;
  }

 private:
  TILERY_KERNEL int64 column(int end) const { return end < head_ ? end : body_ + end; }

  template <int Varies, class V>
  TILERY_KERNEL auto* address(const Viewed<Varies, V>& x, int64 column) const {
    const int64 row = Varies == along_both ? this->own_[0] : 0;
    return x.view.data_ + x.view.addressing_.locate({{row, column}}).offset;
  }

  template <int Varies, class V>
  TILERY_KERNEL auto body_of(const Viewed<Varies, V>& x) const {
    const auto stride = tilery::get<1>(x.view.addressing_.map.stride());
    return operand<along_cols>(promised<(Varies == along_both ? Vector : 1), Vector>(
        address(x, head_),
        make_layout(tilery::make_tuple(Int<1>{}, body_), tilery::make_tuple(Int<0>{}, stride))));
  }

  int head_ = 0;
  int count_ = 0;  // Of head and tail together.
  int64 body_ = 0;
};

}  // namespace tilery::detail::kernels
