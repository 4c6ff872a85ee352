// The routines for products of floats. A row's state is a double in `state`, times the power of two
// in `index`, so that no partial product overflows or vanishes.
#pragma once

#include <algorithm>
#include <array>

#include <tilery/math/arithmetic.hpp>
#include <tilery/math/scaled.hpp>
#include <tilery/tile/cpu/simd.hpp>

#include "cpu/instruction.hpp"

namespace tilery::detail::evaluator {

template <class T>
struct Multiplying {
  static void reset(const Instruction& instruction, const TileState& current) {
    for (int64 row = 0; row < current.extents[instruction.width]; ++row) {
      State(instruction, current, row).value = {1, 0};
    }
  }

  static void merge(const Instruction& instruction, const TileState& current) {
    for (int64 row = 0; row < current.extents[instruction.width]; ++row) {
      State state(instruction, current, row);
      state.multiply(current.at<double>(instruction.in[0])[row]);
      state.value.exponent += current.at<int64>(instruction.in[1])[row];
    }
  }

  static void finish(const Instruction& instruction, const TileState& current) {
    for (int64 row = 0; row < current.extents[instruction.width]; ++row) {
      current.at<T>(instruction.out)[row] = State(instruction, current, row).result();
    }
  }

  static void along(const Instruction& instruction, const TileState& current) {
    constexpr int64 strip = 512;
    const int64 width = current.extents[instruction.width];
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      State state(instruction, current, line);
      for (int64 start = 0; start < width; start += strip) {
        const T* in = current.at<T>(instruction.in[0], line) + start;
        const int64 count = std::min(strip, width - start);
        const auto [all, small, large] = products_of(in, count);
        if (is_tame(small) && is_tame(large)) {
          state.multiply(all);
        } else {
          for (int64 i = 0; i < count; ++i) state.multiply(in[i]);
        }
      }
    }
  }

  static void down(const Instruction& instruction, const TileState& current) {
    each_column(instruction, current, [](int64 /*line*/, int64 /*row*/, const State& /*state*/) {});
  }

  static void scan_along(const Instruction& instruction, const TileState& current) {
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      State state(instruction, current, line);
      const T* in = current.at<T>(instruction.in[0], line);
      T* out = current.at<T>(instruction.out, line);
      for (int64 i = 0; i < current.extents[instruction.width]; ++i) {
        state.multiply(in[i]);
        out[i] = state.result();
      }
    }
  }

  static void scan_down(const Instruction& instruction, const TileState& current) {
    each_column(instruction, current, [&](int64 line, int64 row, const State& state) {
      current.at<T>(instruction.out, line)[row] = state.result();
    });
  }

 private:
  /// Of all the factors, of the sizes under 1, and of those over it. Any partial product lies
  /// between the last two.
  static std::array<double, 3> products_of(const T* in, int64 count) {
    constexpr int length = 32;
    double products[3][length];
    for (double* each : products) std::fill_n(each, length, 1.0);
    const auto take = [&](const T* factors, int64 n) {
      for (int j = 0; j < n; ++j) {
        const double size = __builtin_fabs(factors[j]);
        products[0][j] *= factors[j];
        products[1][j] *= size < 1 ? size : 1;
        products[2][j] *= size > 1 ? size : 1;
      }
    };
    int64 i = 0;
    for (; i + length <= count; i += length) take(in + i, length);
    take(in + i, count - i);
    const auto total = [&](int k) { return simd::fold_tree<length>(fn::Mul{}, +products[k]); };
    return {total(0), total(1), total(2)};
  }

  static bool is_tame(double x) {
    return __builtin_fabs(x) > 0x1p-1000 && __builtin_fabs(x) < 0x1p1000;
  }

  /// One row's state, in registers until this goes out of scope.
  class State {
   public:
    State(const Instruction& instruction, const TileState& current, int64 row)
        : fraction_(current.at<double>(instruction.state)[row]),
          exponent_(current.at<int64>(instruction.index)[row]) {}
    ~State() {
      fraction_ = value.fraction;
      exponent_ = value.exponent;
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;

    /// The fraction is brought back near 1 only when it is about to leave a double's range.
    void multiply(double x) {
      const double product = value.fraction * x;
      if (is_tame(product) || value.fraction == 0) {
        value.fraction = product;
      } else {
        value = MultiplyScaled{}(scaled(value.fraction, value.exponent), scaled(x));
      }
    }

    [[nodiscard]] T result() const {
      return static_cast<T>(value.exponent == 0 ? value.fraction
                                                : unscaled(scaled(value.fraction, value.exponent)));
    }

   private:
    double& fraction_;
    int64& exponent_;

   public:
    Scaled<double> value = {fraction_, exponent_};
  };

  static void each_column(const Instruction& instruction, const TileState& current,
                          const auto& then) {
    for (int64 line = 0; line < current.extents[instruction.lines]; ++line) {
      const T* in = current.at<T>(instruction.in[0], line);
      for (int64 row = 0; row < current.extents[instruction.width]; ++row) {
        State state(instruction, current, row);
        state.multiply(in[row]);
        then(line, row, state);
      }
    }
  }
};

}  // namespace tilery::detail::evaluator
