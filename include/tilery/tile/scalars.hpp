// The casts of one element, for the functions that `map` calls.
#pragma once

#include <tilery/core/convert.hpp>
#include <tilery/tile/values.hpp>

namespace tilery {

template <class T, detail::ScalarLike X>
TILERY_KERNEL T cast(X x) {
  return detail::convert<T>(x);
}

template <class T, detail::ScalarLike X>
TILERY_KERNEL T bitcast(X x) {
  static_assert(!detail::is_same<T, bool>, "bitcast cannot make a bool: compare with 0");
  return detail::bit_cast<T>(x);
}

}  // namespace tilery
