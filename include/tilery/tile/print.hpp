// block.print. A line is composed first and written at once, so that blocks do not garble it.
#pragma once

#include <tilery/core/limits.hpp>
#include <tilery/tile/block.hpp>
#include <tilery/tile/rearrange.hpp>

namespace tilery::detail {

/// A GPU has printf but no snprintf, so numbers are formatted here, alike on both back ends.
class Line {
 public:
  [[nodiscard]] TILERY_KERNEL const char* text() const { return text_; }

  TILERY_KERNEL void put(char c) {
    if (length_ + 1 < capacity) text_[length_++] = c;
  }

  TILERY_KERNEL void put(const char* text) {
    while (*text != 0) put(*text++);
  }

  template <ScalarLike T>
  TILERY_KERNEL void put(T value) {
    if constexpr (is_same<T, bool>) {
      put(value ? "true" : "false");
    } else if constexpr (is_float<T>) {
      put_real(convert<double>(value));
    } else {
      const Element<T> number = value;
      const bool negative = is_signed_integer<Element<T>> && static_cast<int64>(number) < 0;
      if (negative) put('-');
      put_digits(negative ? 0 - static_cast<uint64>(number) : static_cast<uint64>(number), 1);
    }
  }

  template <class... Ts>
  TILERY_KERNEL void put(const Tuple<Ts...>& tuple) {
    put('(');
    [[maybe_unused]] int i = 0;
    unpack(tuple, [&](const auto&... parts) { ((put(i++ > 0 ? "," : ""), put(parts)), ...); });
    put(')');
  }

 private:
  static constexpr int capacity = 320;

  TILERY_KERNEL void put_digits(uint64 value, int at_least) {
    uint64 place = 1;
    for (int n = 1; n < at_least || value / place >= 10; ++n) place *= 10;
    for (; place > 0; place /= 10) put(static_cast<char>('0' + value / place % 10));
  }

  /// Six significant digits, as %g gives.
  TILERY_KERNEL void put_real(double value) {
    if (fn::NotEqual{}(value, value)) return put("nan");
    if (bit_cast<int64>(value) < 0) put('-');
    value = value < 0 ? -value : value;
    if (value == highest<double>()) return put("inf");
    if (value == 0) return put('0');
    int exponent = 5;
    for (; value >= 999999.5; ++exponent) value /= 10;
    for (; value < 99999.95; --exponent) value *= 10;
    auto digits = static_cast<uint64>(2 * value + 1) / 2;
    const bool scientific = exponent < -4 || exponent > 5;
    int decimals = scientific ? 5 : 5 - exponent;
    for (; decimals > 0 && digits % 10 == 0; --decimals) digits /= 10;
    uint64 unit = 1;
    for (int i = 0; i < decimals; ++i) unit *= 10;
    put_digits(digits / unit, 1);
    if (decimals > 0) {
      put('.');
      put_digits(digits % unit, decimals);
    }
    if (scientific) {
      put(exponent < 0 ? "e-" : "e+");
      put_digits(exponent < 0 ? -exponent : exponent, 2);
    }
  }

  char text_[capacity] = {};
  int length_ = 0;
};

/// The valid elements, up to eight a line, each line headed by the position of its first.
template <class Context, class X>
TILERY_KERNEL void print_elements(const Context& context, const Line& heading, const X& tile) {
  constexpr int last = X::rank - 1;
  const int total = tilery::count(tile);
  Line line = heading;
  for (int i = 0; i < total; ++i) {
    Point<X::rank> point{};
    for (int a = last, rest = i; a >= 0; rest /= tile.valid_[a--].size()) {
      point[a] = tile.valid_[a].begin + rest % tile.valid_[a].size();
    }
    const int column = point[last] - tile.valid_[last].begin;
    if (column % 8 == 0) {
      line = heading;
      for (int a = 0; a < X::rank; ++a) {
        line.put(a == 0 ? " [" : ",");
        line.put(point[a]);
      }
      line.put(']');
    }
    line.put(' ');
    line.put(extract_at<Lift<Shape, repeated(1, X::rank)>>(tile, point).values_[0]);
    if (column % 8 == 7 || point[last] + 1 == tile.valid_[last].end) context.write(line.text());
  }
  if (total == 0) {
    line.put(" (nothing valid)");
    context.write(line.text());
  }
}

template <class Context, class... Args>
TILERY_KERNEL void print_once(const Context& context, const Args&... args) {
  Line line;
  line.put("block ");
  line.put(tilery::make_tuple(context.id(0), context.id(1), context.id(2)));
  line.put(':');
  const Line fresh = line;
  bool pending = sizeof...(Args) == 0;
  [[maybe_unused]] const auto print_one = [&]<class X>(const X& x) {
    if constexpr (TileLike<X>) {
      print_elements(context, line, resident(x));
      line = fresh;
    } else {
      line.put(' ');
      line.put(x);
    }
    pending = !TileLike<X>;
  };
  (print_one(args), ...);
  if (pending) context.write(line.text());
}

}  // namespace tilery::detail
