// Tuples and layouts as text, with static integers marked: ((1,_2),8):((_1,1),2).
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/layout/layout.hpp>
#include <tilery/layout/swizzle.hpp>
#include <tilery/layout/swizzled_layout.hpp>

#if TILERY_HOSTED
#include <cstdio>
#include <iosfwd>
#endif

namespace tilery {
namespace detail {

template <class T>
inline constexpr bool has_layout_text = Integer<T> || is_layout<T> || is_same<T, Underscore>;
template <class... Ts>
inline constexpr bool has_layout_text<Tuple<Ts...>> = (has_layout_text<Ts> && ...);
template <int Bits, int Base, int Shift>
inline constexpr bool has_layout_text<Swizzle<Bits, Base, Shift>> = true;
template <class... Parts>
inline constexpr bool has_layout_text<SwizzledLayout<Parts...>> = true;

/// Built-in integers are left to the standard library.
template <class T>
concept LayoutText = has_layout_text<T> && !is_integer<T>;

/// Hands `out` the text piece by piece, as strings and as int64.
template <int I = 0, class Out, class T>
TILERY_KERNEL void write_text(Out& out, const T& t) {
  if constexpr (is_same<T, Underscore>) {
    out << "_";
  } else if constexpr (Integer<T>) {
    out << (is_int<T> ? "_" : "") << int64(t);
  } else if constexpr (is_layout<T>) {
    write_text(out, t.shape());
    write_text(out << ":", t.stride());
  } else if constexpr (I == rank_of<T>) {
    out << (I == 0 ? "()" : ")");
  } else {
    write_text(out << (I == 0 ? "(" : ","), get<I>(t));
    write_text<I + 1>(out, t);
  }
}

template <int I = 0, class Out, int Bits, int Base, int Shift>
TILERY_KERNEL void write_text(Out& out, const Swizzle<Bits, Base, Shift>& /*swizzle*/) {
  out << "Swizzle(" << int64{Bits} << "," << int64{Base} << "," << int64{Shift} << ")";
}

template <int I = 0, class Out, class... Parts>
TILERY_KERNEL void write_text(Out& out, const SwizzledLayout<Parts...>& swizzled) {
  write_text(out, swizzled.swizzle());
  write_text(out << " o ", swizzled.start());
  write_text(out << " o ", swizzled.layout());
}

struct StandardOutput {
  TILERY_KERNEL StandardOutput& operator<<(const char* text) {
    printf("%s", text);
    return *this;
  }
  TILERY_KERNEL StandardOutput& operator<<(int64 n) {
    printf("%lld", static_cast<long long>(n));
    return *this;
  }
};

#if TILERY_HOSTED
/// Stands between a stream and `write_text`, which nvcc also compiles for the device.
template <class Stream>
struct StreamOutput {
  Stream& stream;

  template <class T>
  TILERY_KERNEL StreamOutput& operator<<([[maybe_unused]] T piece) {
#if !defined(__CUDA_ARCH__)
    stream << piece;
#endif
    return *this;
  }
};
#endif

}  // namespace detail

/// Prints with printf, on a GPU too, and adds no newline.
template <detail::LayoutText T>
TILERY_KERNEL void print(const T& t) {
  detail::StandardOutput out;
  detail::write_text(out, t);
}

#if TILERY_HOSTED
template <class Traits, detail::LayoutText T>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream, const T& t) {
  detail::StreamOutput<std::basic_ostream<char, Traits>> out{stream};
  detail::write_text(out, t);
  return stream;
}
#endif

}  // namespace tilery
