// The row and column schedules: passes along one axis of the matrix, each of which reduces, scans
// or writes a scalar function of the operands and of earlier passes' results.
//
//   held      one tile spans the axis, and the caller loads it once for all passes
//   streamed  each pass loops over the axis, and loads its operands again
//   split     blocks share the axis. The kernel is launched once for each pass: launch n streams
//             its blocks' parts for pass n, after joining the partial results of earlier passes
#pragma once

#include <tilery/fusion/pointwise.hpp>
#include <tilery/fusion/reducers.hpp>
#include <tilery/tile/reduce.hpp>
#include <tilery/tile/scan.hpp>

namespace tilery::detail::kernels {

enum class Traversal : uint8 { held, streamed, split };

/// How the axis is shared, and where partial results go.
struct Parts {
  int64 tiles = 1;  ///< Along the axis, for each block.
  int64 count = 1;
  int64 launch = 0;
  uint8* scratch = nullptr;
};

/// Which pass a call is, and the offset of its partial results in the scratch.
struct Pass {
  int number;
  int64 offset = 0;
};

/// A reduction's scalar function that gives a pair: its term, and what to write to `outputs`.
template <class Outputs, class F>
struct Writing {
  Outputs outputs;
  F f;
};

template <class Outputs, class F>
TILERY_KERNEL Writing<Outputs, F> writing(const Outputs& outputs, const F& f) {
  return {outputs, f};
}

template <class Framed, int A, Traversal How>
class ReductionSchedule : public PointwiseSchedule<Framed, How == Traversal::held> {
  using Base = PointwiseSchedule<Framed, How == Traversal::held>;
  using S = typename Framed::Shape_;
  using Index = Coordinate<2>;
  using RowForm = typename Base::template Form<1 << (1 - A)>;

 public:
  template <class Context>
  TILERY_KERNEL ReductionSchedule(const Block<Context>& block, int64 rows, int64 cols,
                                  Parts parts = {})
      : Base(block, rows, cols), parts_(parts) {}

  /// The tile of f(xs...), for several passes to read.
  template <class F, class... Xs>
    requires(How == Traversal::held && !Base::shifted)
  TILERY_KERNEL auto compute(const F& f, const Xs&... xs) const {
    return this->template mapped<-1>(index(0), f, xs...);
  }

  /// The reduction of f(xs...) along the axis. A split one is right only in later launches.
  template <class R, class F, class... Xs>
  TILERY_KERNEL auto reduce(Pass pass, const R& reducer, const F& f, const Xs&... xs) const {
    if constexpr (How != Traversal::split) {
      return reduce_own(reducer, f, xs...);
    } else {
      if (parts_.launch == pass.number) {
        this->block_.store(partials<R>(pass, parts_.count), reduce_own(reducer, f, xs...),
                           this->own_[0], this->own_[1]);
        return decltype(joined(pass, reducer, 0)){};
      }
      return joined(pass, reducer, parts_.count);
    }
  }

  template <class Outputs, class F, class... Xs>
  TILERY_KERNEL void write(Pass pass, const Outputs& outputs, const F& f, const Xs&... xs) const {
    if (!is_now(pass)) return;
    each_tile([&](const Index& at) {
      this->put_all(outputs, this->template mapped<-1>(at, f, xs...), at);
    });
    this->write_ends(outputs, f, xs...);
  }

  /// For outputs that have one value for the whole axis.
  template <class Outputs, class F, class... Xs>
  TILERY_KERNEL void write_once(Pass pass, const Outputs& outputs, const F& f,
                                const Xs&... xs) const {
    if (!is_now(pass)) return;
    const auto row = generate<RowForm>(Constant<bool>{false});
    this->put_all(outputs, map_resident(Bounded<F>{f}, row, xs...), this->own_);
  }

  /// outputs = g(scan of f(xs...), xs...). Split, it takes two launches: for totals, then for this.
  template <class R, class F, class Outputs, class G, class... Xs>
  TILERY_KERNEL void scan(Pass pass, const R& reducer, const F& f, const Outputs& outputs,
                          const G& g, const Xs&... xs) const {
    const auto nothing = generate<RowForm>(Constant<typename R::State>{reducer.identity});
    // The carry has two levels, as in `stream`.
    auto earlier = nothing;
    auto recent = nothing;
    uint32 taken = 0;
    if constexpr (How == Traversal::split) {
      reduce(pass, reducer, f, xs...);
      earlier = joined(pass, reducer, this->own_[A]);
    }
    if (!is_now({pass.number + 1})) return;
    const auto go_on = [&](const auto& at) {
      [&](const auto&... tiles) {
        const auto terms = this->template mapped<A>(at, f, tiles...);
        const auto carry = map_resident(reducer.combine, earlier, recent);
        const auto scanned = map_resident(reducer.combine, carry, scan_with<A>(terms, reducer));
        this->put_all(outputs, map_resident(g, scanned, tiles...), at);
        if constexpr (How != Traversal::held || Base::shifted) {
          recent = map_resident(reducer.combine, recent, reduce_with<A>(terms, reducer));
          if (++taken % batch == 0) {
            earlier = map_resident(reducer.combine, earlier, recent);
            recent = nothing;
          }
        }
      }(this->fetch(xs, at)...);
    };
    if constexpr (Base::shifted) go_on(this->head());
    each_tile(go_on);
    if constexpr (Base::shifted) go_on(this->tail());
  }

  // A persistent block holds one tile of rows after another, and adds some values over all of them.

  template <class X>
  TILERY_KERNEL auto hold_next(const X& x) const {
    return this->fetch(x, Index{{this->own_[0] + blocks(), 0}});
  }

  TILERY_KERNEL bool advance() {
    this->own_[0] += blocks();
    return this->own_[0] * S::extent(0) < this->lengths_[0];
  }

  template <class T>
  TILERY_KERNEL static auto start_sums() {
    return Running<Tile<T, S, typename Base::Storage, Grain<1, 0>>, 0, decltype(summing<T>())>(
        summing<T>());
  }

  template <class Sums, class F, class... Xs>
  TILERY_KERNEL void add_rows(Sums& sums, const F& f, const Xs&... xs) const {
    sums.add(this->template mapped<0>(this->own_, f, xs...));
  }

  /// To this block's own row of `y`.
  template <class Y, class Sums>
  TILERY_KERNEL void write_sums(const Y& y, const Sums& sums) const {
    this->put(y, sums.result(), Index{{this->own_[0] % blocks(), 0}});
  }

 private:
  static constexpr int batch = 32;

  TILERY_KERNEL int64 blocks() const { return this->block_.count(1) * this->block_.count(2); }

  TILERY_KERNEL Index index(int64 j) const {
    return {{A == 0 ? j : this->own_[0], A == 0 ? this->own_[1] : j}};
  }

  TILERY_KERNEL int64 first() const {
    return How == Traversal::split ? this->own_[A] * parts_.tiles : 0;
  }

  TILERY_KERNEL bool is_now(Pass pass) const {
    return How != Traversal::split || parts_.launch == pass.number;
  }

  template <class Body>
  TILERY_KERNEL void each_tile(const Body& body) const {
    const int64 end = How == Traversal::held ? 1 : first() + parts_.tiles;
    TILERY_NO_UNROLL
    for (int64 j = first(); j < end; ++j) body(index(j));
  }

  template <class At, class F, class... Xs>
  TILERY_KERNEL auto terms_at(const At& at, const F& f, const Xs&... xs) const {
    return this->template mapped<A>(at, f, xs...);
  }

  template <class At, class Outputs, class F, class... Xs>
  TILERY_KERNEL auto terms_at(const At& at, const Writing<Outputs, F>& both,
                              const Xs&... xs) const {
    const auto tiles = unzip(this->template mapped<A>(at, both.f, xs...));
    this->put_all(both.outputs, tilery::get<1>(tiles), at);
    return tilery::get<0>(tiles);
  }

  /// The reduction of this block's part of the axis.
  template <class R, class F, class... Xs>
  TILERY_KERNEL auto reduce_own(const R& reducer, const F& f, const Xs&... xs) const {
    const auto term = [&](int64 j) { return terms_at(index(j), f, xs...); };
    auto total = [&] {
      if constexpr (How == Traversal::held) {
        Running<decltype(term(0)), A, R> only(reducer);
        only.add(term(0));
        return only;
      } else {
        return stream(reducer, first(), first() + parts_.tiles, term);
      }
    }();
    if constexpr (Base::shifted) {
      const auto ends = this->template mapped<A>(this->ends(), f, xs...);
      if constexpr (Base::copies_ends) {
        return map_resident(reducer.combine, total.result(), reduce_with<A>(ends, reducer));
      } else {
        total.add(ends);
        return total.result();
      }
    } else {
      return total.result();
    }
  }

  /// Sums in two levels, so that no accumulator takes many terms and rounding errors stay small.
  template <class R, class Term>
  TILERY_KERNEL static auto stream(const R& reducer, int64 j, int64 end, const Term& term) {
    using Sum = Running<decltype(term(j)), A, R>;
    Sum total(reducer);
    TILERY_NO_UNROLL
    while (j < end) {
      Sum recent(reducer);
      TILERY_NO_UNROLL
      for (const int64 stop = least(j + batch, end); j < stop; ++j) recent.add(term(j));
      total.add(recent);
    }
    return total;
  }

  /// The first `count` parts' results, as a matrix with parts along the axis.
  template <class R>
  TILERY_KERNEL auto partials(Pass pass, int64 count) const {
    auto* data = reinterpret_cast<typename R::State*>(parts_.scratch + pass.offset);
    const int64 rows = this->lengths_[1 - A];
    const auto extents = tilery::make_tuple(A == 0 ? count : rows, A == 0 ? rows : count);
    constexpr int size = sizeof(typename R::State);
    constexpr int vector = A == 0 && 16 % size == 0 ? gcd(Framed::divisor, 16 / size) : 1;
    return promised<vector, vector>(
        data, make_layout(extents, tilery::make_tuple(A == 0 ? rows : parts_.count, Int<1>{})));
  }

  template <class R>
  TILERY_KERNEL auto joined(Pass pass, const R& reducer, int64 count) const {
    // A smaller tile than S, since a state may be much wider than an operand's element.
    constexpr int depth = greatest(S::extent(A) / 4, 1);
    using Few = Lift<Shape, replaced(ints_of(S{}), A, depth)>;
    const int64 tiles = parts_.launch > pass.number ? divide_up<int64>(count, depth) : 0;
    const auto total =
        stream(reducer, 0, tiles, [&](int64 j) {
          return this->block_.load(partials<R>(pass, count), Few{}, index(j)[0], index(j)[1]);
        }).result();
    WholeLike<typename R::State, RowForm> result;
    result.values_ = moved_to<typename RowForm::Storage_>(total).values_;
    return result;
  }

  Parts parts_;
};

}  // namespace tilery::detail::kernels
