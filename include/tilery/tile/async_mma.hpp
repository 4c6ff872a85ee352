// Products that run while the kernel does something else. A Pending hides its accumulator until it
// is awaited, and keeps its operands' pipeline stages until then, so nothing can be touched early.
#pragma once

#include <tilery/tile/mma.hpp>

namespace tilery {
namespace detail {

struct FromZero {};
struct InTurn {};

/// One product to start: c += a * b, or without `Add` c = a * b.
template <bool Add, class C, class A, class B, class... Option>
struct ProductJob {
  C& c;
  const A& a;
  const B& b;

  [[nodiscard]] TILERY_KERNEL Interval common() const {
    return intersect(a.valid_[1], b.valid_[0]);
  }

  TILERY_KERNEL void run_now() const {
    using Storage = typename C::Storage_;
    if constexpr (!Add) generate_values(Storage{}, c, Constant<Element<C>>{0});
    multiply_values(Storage{}, c, a, b, common(), Option{}...);
  }
};

template <bool Add, class C, class A, class B, class... Option>
TILERY_KERNEL auto job(C& c, const A& a, const B& b, Option... /*option*/) {
  check_options<Element<A>, Option...>();
  static_cast<void>(can_multiply<A, B, C>());
  return ProductJob<Add, C, A, B, Option...>{c, a, b};
}

/// How a back end runs products. Unless it says otherwise, each is done when it has been started.
template <class ThreadGroup>
struct Products {
  /// Whether a product that is done holds its stages all the same, as it might on another GPU.
  static constexpr bool always_holds = true;

  /// Returns whether the product is still running.
  template <class Job>
  TILERY_KERNEL static bool start(const Job& job, bool /*follows_another*/) {
    job.run_now();
    return false;
  }
  template <class Job>
  TILERY_KERNEL static bool start_in_turn(const Job& job) {
    return start(job, false);
  }
  template <class First, class Second>
  TILERY_KERNEL static bool start_both(const First& first, const Second& second) {
    first.run_now();
    second.run_now();
    return false;
  }
  template <int Later, class C, class... Xs>
  TILERY_KERNEL static void finish(C& /*c*/, Xs&... /*first*/) {}
};

/// Keeps a pipelined tile's stage after its variable has gone.
template <class ThreadGroup>
struct StageHold {
  template <class X>
  TILERY_KERNEL void take(X& /*tile*/) {}
  TILERY_KERNEL void drop() {}
};

template <class A, class B, class C>
struct SumsOf : Type<MatrixTile<C>> {};
template <class A, class B>
struct SumsOf<A, B, FromZero>
    : Type<MatrixTile<WholeTile<Accumulated<Element<A>>,
                                Shape<A::extent(0), B::extent(B::rank - 1)>, ThreadGroupOf<A>>>> {};

template <class First, class Second>
struct PendingPair;

}  // namespace detail

/// In place of an accumulator: whole zeros, which the tensor cores need not be given.
TILERY_CONSTANT detail::FromZero from_zero{};

/// It can be neither copied nor moved, since a GPU is still writing its registers.
template <class C>
class Pending {
  using ThreadGroup = detail::ThreadGroupOf<C>;
  using Products = detail::Products<ThreadGroup>;

 public:
  template <detail::TileLike A, class B, class Start, class... Option>
  TILERY_KERNEL Pending(A& a, B& b, const Start& start, Option... option) {
    running_ = Products::start(job_from(a, b, start, option...), false);
    hold(a, b);
  }
  template <class A, class B, class Start, class... Option>
  TILERY_KERNEL Pending(detail::InTurn /*way*/, A& a, B& b, const Start& start, Option... option) {
    running_ = Products::start_in_turn(job_from(a, b, start, option...));
    hold(a, b);
  }
  template <detail::TileLike Start>
  TILERY_KERNEL explicit Pending(const Start& start) {
    begin_with(start);
  }
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  TILERY_KERNEL ~Pending() { finish(); }

  /// Starts to add a * b. Returns once the product before it is done and has let go of its stages.
  template <detail::TileLike A, detail::TileLike B, class... Option>
    requires(detail::is_option_of_mma<Option...>)
  TILERY_KERNEL void add(A a, B b, Option... option) {
    running_ = Products::start(detail::job<true>(sums_, a, b, option...), running_);
    followed_ = false;
    hold(a, b);
  }

  /// The sum. The work on any tiles that are given is done first, rather than put off by the
  /// compiler until the tensor cores are idle.
  template <detail::TileLike... Xs>
  TILERY_KERNEL C wait(Xs&... first) {
    finish(first...);
    return sums_;
  }

 private:
  template <class, class>
  friend struct detail::PendingPair;
  Pending() = default;

  template <class Start>
  TILERY_KERNEL void begin_with(const Start& start) {
    sums_.values_ = detail::moved_to<typename C::Storage_>(detail::resident(start)).values_;
    sums_.valid_ = start.valid_;
  }

  template <class A, class B, class Start, class... Option>
  TILERY_KERNEL auto job_from(const A& a, const B& b, const Start& start, Option... option) {
    if constexpr (detail::TileLike<Start>) begin_with(start);
    return detail::job<detail::TileLike<Start>>(sums_, a, b, option...);
  }

  template <class A, class B>
  TILERY_KERNEL void hold(A& a, B& b) {
    left_.take(a);
    right_.take(b);
    if (!running_ && !Products::always_holds) finish();
  }

  template <class... Xs>
  TILERY_KERNEL void finish(Xs&... first) {
    if (running_ && followed_) Products::template finish<1>(sums_, first...);
    if (running_ && !followed_) Products::template finish<0>(sums_, first...);
    running_ = false;
    left_.drop();
    right_.drop();
  }

  C sums_;
  detail::StageHold<ThreadGroup> left_;
  detail::StageHold<ThreadGroup> right_;
  bool running_ = false;
  bool followed_ =
      false;  ///< Whether a later product was started with it, and may be left running.
};

namespace detail {

template <class First, class Second>
struct PendingPair {
  Pending<First> first;
  Pending<Second> second;

  template <class A, class B, class C, class X, class Y, class Z>
  TILERY_KERNEL PendingPair(A& a, B& b, const C& c, X& x, Y& y, const Z& z) {
    first.running_ = second.running_ = first.followed_ = Products<ThreadGroupOf<First>>::start_both(
        first.job_from(a, b, c), second.job_from(x, y, z));
    first.hold(a, b);
    second.hold(x, y);
  }
};

template <class C>
concept Summand = TileLike<C> || is_same<C, FromZero>;

}  // namespace detail

/// Starts accumulator + a * b, as `mma` defines it.
template <detail::TileLike A, detail::TileLike B, detail::Summand C, class... Option>
  requires(detail::is_option_of_mma<Option...>)
TILERY_KERNEL auto async_mma(A a, B b, const C& accumulator, Option... option) {
  return Pending<typename detail::SumsOf<A, B, C>::type>(a, b, accumulator, option...);
}

/// A Pending with no product yet, for a loop of `add`.
template <detail::TileLike C>
TILERY_KERNEL auto async_sum(const C& accumulator) {
  return Pending<detail::MatrixTile<C>>(accumulator);
}

/// Starts c + a * b and then z + x * y, and gives a Pending for each, to bind with `auto [.., ..]`.
/// Two warpgroups take turns to start theirs, so that one's other work runs under the other's
/// products.
template <detail::TileLike A, detail::TileLike B, detail::Summand C, detail::TileLike X,
          detail::TileLike Y, detail::Summand Z>
TILERY_KERNEL auto ping_pong_mma(A a, B b, const C& c, X x, Y y, const Z& z) {
  return detail::PendingPair<typename detail::SumsOf<A, B, C>::type,
                             typename detail::SumsOf<X, Y, Z>::type>(a, b, c, x, y, z);
}

/// The same for one product, as `async_mma` starts it.
template <detail::TileLike A, detail::TileLike B, detail::Summand C, class... Option>
  requires(detail::is_option_of_mma<Option...>)
TILERY_KERNEL auto ping_pong_mma(A a, B b, const C& accumulator, Option... option) {
  return Pending<typename detail::SumsOf<A, B, C>::type>(detail::InTurn{}, a, b, accumulator,
                                                         option...);
}

/// a * b as a whole tile.
template <detail::TileLike A, detail::TileLike B, class... Option>
  requires(detail::is_option_of_mma<Option...>)
TILERY_KERNEL auto mma(const A& a, const B& b, detail::FromZero /*zeros*/, Option... option) {
  using Products = detail::Products<detail::ThreadGroupOf<A>>;
  typename detail::SumsOf<A, B, detail::FromZero>::type sums;
  if (Products::start(detail::job<false>(sums, a, b, option...), false))
    Products::template finish<0>(sums);
  return sums;
}

namespace detail {

template <class C, class A, class B, class... More>
TILERY_KERNEL void start_each(C& sums, const A& a, const B& b, const More&... more) {
  Products<ThreadGroupOf<A>>::start(job<true>(sums, a, b), false);
  if constexpr (sizeof...(More) > 0) start_each<C, A, B>(sums, more...);
}

}  // namespace detail

/// a * b + c * d + ... as a whole tile, added in that order with one wait for the tensor cores. All
/// left operands have one type, and all right ones.
template <detail::TileLike A, detail::TileLike B, detail::TileLike... More>
  requires(sizeof...(More) > 0 && sizeof...(More) % 2 == 0)
TILERY_KERNEL auto mma_chain(const A& a, const B& b, const More&... more) {
  using Products = detail::Products<detail::ThreadGroupOf<A>>;
  typename detail::SumsOf<A, B, detail::FromZero>::type sums;
  const bool running = Products::start(detail::job<false>(sums, a, b), false);
  detail::start_each<decltype(sums), A, B>(sums, more...);
  if (running) Products::template finish<0>(sums);
  return sums;
}

}  // namespace tilery
