// Memory operations that take a coordinate for each element: gather, scatter and the atomics.
#pragma once

#include <tilery/tile/atomic.hpp>
#include <tilery/tile/transfer.hpp>

namespace tilery::detail {

struct Locate {
  template <class... Is>
  TILERY_KERNEL Coordinate<sizeof...(Is)> operator()(Is... index) const {
    return {{static_cast<int64>(index)...}};
  }
};

/// A tile of coordinates, from an index tile or an integer for each of the view's axes.
template <class V, class... Is, int... As>
TILERY_KERNEL auto coordinates_among(const Tuple<const Is*...>& args, Sequence<As...> /*axes*/) {
  return map_zipped(Locate{}, *tilery::get<As>(args)...);
}

template <class V, class... Args>
TILERY_KERNEL auto coordinates(const Args&... args) {
  constexpr int given = (0 + ... + (is_outside<Args> ? 0 : 1));
  constexpr bool integers = ((is_outside<Args> || Integer<Element<Args>>) && ...);
  static_assert(integers, "indices must be integers: use ty::cast");
  static_assert(given == V::rank, "give one index for each axis of the view");
  static_assert((TileLike<Args> || ...), "gather and scatter need at least one index tile");
  return coordinates_among<V>(tilery::make_tuple(&args...), Indices<given>{});
}

template <class Context, class V, class... Args>
TILERY_KERNEL auto gather(const Context& context, const V& view, const Args&... args) {
  using T = typename V::value_type;
  const auto where = coordinates<V>(args...);
  using Form = Plain<decltype(where)>;
  const T missing = outside_value<T>(args...);
  auto result = generate<Form>(Constant<T>{missing});
  context.before_read();
  visit_values(typename Form::Storage_{}, Bool<false>{}, result, where,
               [&](const Coordinate<V::rank>& coordinate) {
                 if (!contains(view, coordinate)) {
                   // Asking for a value outside says that indices there are meant.
                   if (!(is_outside<Args> || ...)) context.stray("gather", view, coordinate);
                   return missing;
                 }
                 const Address at = view.addressing_.locate(coordinate);
                 const auto* data = reinterpret_cast<const StoredAs<T>*>(view.data_);
                 return at.present ? static_cast<T>(data[at.offset]) : missing;
               });
  return result;
}

/// Stands for a plain store where `update` takes an atomic operation.
struct Scatter {
  template <class T>
  TILERY_KERNEL bool operator()(T* address, T value) const {
    *address = value;
    return false;
  }
};

/// Calls f(address, values...) once for each valid element whose coordinate lies in the view.
/// Returns f's results, valid where the operands are, and zero for coordinates outside.
template <class F, class Context, class V, class Where, class... Xs>
TILERY_KERNEL auto update_at(const Context& context, const V& view, const Where& where, bool strict,
                             const Xs&... xs) {
  using T = typename V::value_type;
  constexpr bool plain = is_same<F, Scatter>;
  using Result = If<plain, bool, T>;
  const auto jobs = map_zipped(Zip{}, where, as<T>(xs)...);
  using Jobs = Plain<decltype(jobs)>;
  TileOf<Result, Jobs> result;
  result.valid_ = jobs.valid_;
  if constexpr (writable<V>()) {
    using Storage = typename Jobs::Storage_;
    generate_values(Storage{}, result, Constant<Result>{});
    context.before_write();
    visit_values(Storage{}, Bool<true>{}, result, jobs, [&](const Element<Jobs>& job) {
      return unpack(job, [&](const Coordinate<V::rank>& coordinate, auto... values) {
        if (!contains(view, coordinate)) {
          if (strict) context.stray(plain ? "scatter" : "atomic", view, coordinate);
          return Result{};
        }
        const Address at = view.addressing_.locate(coordinate);
        if (!at.present) return Result{};
        context.claim(view.data_ + at.offset, coordinate, !plain);
        return F{}(view.data_ + at.offset, values...);
      });
    });
    if constexpr (!plain) share_values(Storage{}, result);
  }
  return result;
}

/// As update_at, by index tiles or, when every index is an integer, by tile index as `store` goes.
template <class F, class Context, class V, class... Is, class... Xs>
TILERY_KERNEL auto update(const Context& context, const V& view, const Tuple<const Is*...>& index,
                          const Xs&... xs) {
  return unpack(index, [&](const Is*... each) {
    if constexpr ((Integer<Is> && ...) && !is_same<F, Scatter>) {
      static_assert((TileLike<Xs> || ...), "an atomic needs a tile, of values or of indices");
      using Form = typename FirstTile<Xs...>::type;
      const Window<V, typename Form::Shape_, true> window(view, index_among<V::rank>(*each...));
      const auto where = generate<Form>([&](const Point<Form::rank>& point) {
        // The coordinates of a tile far outside may have wrapped around to ones inside.
        return window.empty() ? Coordinate<V::rank>{{-1}} : window.coordinate(point);
      });
      return update_at<F>(context, view, where, false, xs...);
    } else {
      return update_at<F>(context, view, coordinates<V>(*each...), true, xs...);
    }
  });
}

}  // namespace tilery::detail
