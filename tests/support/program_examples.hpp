// Families of Programs that every back end must get right. Each hands its examples to `visit`.
#pragma once

#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "support/program_builder.hpp"

namespace tilery::test::examples {

using Visit = std::function<void(const Example&)>;
using P = detail::Pointwise;
using R = detail::Reduction;

inline constexpr DType compute_types[] = {DType::float32, DType::float64, DType::int32,
                                          DType::int64};
#define TILERY_ROW(enumerator, ...) DType::enumerator,
inline constexpr DType dtypes[] = {TILERY_DETAIL_DTYPES(TILERY_ROW)};
#undef TILERY_ROW

struct Box {
  Extents parallel, reduced, strides = {};
};

/// Rows short and long, few and many, along memory and across it, on one axis and on several.
inline std::vector<Box> boxes() {
  return {{{}, {2}},
          {{5}, {33}},
          {{700}, {3}},
          {{300}, {17}},
          {{3}, {5003}},
          {{}, {70001}},
          {{130}, {70}, {1, 130}},
          {{3}, {9001}, {1, 3}},
          {{2100}, {19}, {1, 2100}},
          {{6}, {9, 49}, {49, 294, 1}},
          {{3}, {2500, 2}, {2, 6, 1}},
          {{4, 20}, {37}, {740, 1, 20}},
          {{7}, {100}, {-300, -2}}};
}

inline int softmax(Example& e, int x) {
  const int power = e.apply(P::exp, e.apply(P::sub, x, e.reduce(R::max, x)));
  return e.apply(P::mul, power, e.apply(P::div, e.constant(1), e.reduce(R::sum, power)));
}

inline int mean(Example& e, int x) { return e.apply(P::div, e.reduce(R::sum, x), e.length()); }

inline int layer_norm(Example& e, int x, DType dtype) {
  const int centred = e.apply(P::sub, x, mean(e, x));
  const int variance = mean(e, e.apply(P::mul, centred, centred));
  const int normal =
      e.apply(P::mul, centred, e.apply(P::rsqrt, e.apply(P::add, variance, e.scalar(1e-5))));
  const int scaled = e.apply(P::mul, normal, e.input({dtype, e.by_position()}));
  return e.apply(P::add, scaled, e.input({dtype, e.by_position()}));
}

/// Each primitive in each type, with each operand in turn broadcast.
inline void primitives(const Visit& visit) {
  const auto each_type = [&](const char* name, P pointwise, int operands,
                             const std::string& types) {
    for (const DType type : compute_types) {
      if (types != "any" && (types == "floats") != is_real(type)) continue;
      Example e(name, {3, 37});
      for (int broadcast = -1; broadcast < operands; ++broadcast) {
        int args[3] = {-1, -1, -1};
        for (int k = 0; k < operands; ++k) {
          args[k] = e.input({operands == 3 && k == 0 ? DType::boolean : type,
                             k == broadcast ? Extents{1, 0} : Extents{}});
        }
        const int result = e.apply(pointwise, args[0], args[1], args[2]);
        e.output(result, {e.type_of(result)});
      }
      visit(e);
    }
  };
#define TILERY_ROW(name, Function, operands, types, result) \
  each_type(#name, P::name, operands, #types);
  TILERY_POINTWISE_PRIMITIVES(TILERY_ROW)
#undef TILERY_ROW
}

inline void conversions(const Visit& visit) {
  const std::vector<double> values{0,     -0.0, 1,        -1,        0.3,  2.5,   127,
                                   -129,  300,  449,      900,       -900, 65520, 3e9,
                                   -1e19, 1e-7, HUGE_VAL, -HUGE_VAL, NAN};
  for (const DType from : dtypes) {
    Example e("convert", {150});
    const int x = e.input({from, {}, 1}, [&](int64 i, int64) { return values[i % values.size()]; });
    for (const DType to : dtypes) {
      e.output(x, {to});
      e.output(e.cast(x, to), {DType::float64});
    }
    visit(e);
  }
}

inline void strided_pointwise(const Visit& visit) {
  const std::vector<Box> layouts{{{}, {}},
                                 {{40001}, {}},
                                 {{150, 290}, {}, {1, 150}},
                                 {{3, 900}, {}, {1, 3}},
                                 {{900, 3}, {}, {0, 1}},
                                 {{900, 3}, {}, {1, 0}},
                                 {{30, 50}, {}, {-101, 2}},
                                 {{20, 5, 33}, {}, {1, 660, 20}},
                                 {{50, 3, 2, 2}, {}, {1, 0, 50, 100}}};
  for (const Box& box : layouts) {
    for (const DType dtype : {DType::uint8, DType::bfloat16, DType::float32, DType::float64}) {
      Example e("strided", box.parallel);
      const int sum = e.apply(P::add, e.input({dtype, {}, 3}), e.input({dtype, box.strides}));
      const bool broadcasts = std::ranges::count(box.strides, 0) > 0;
      e.output(sum, {dtype, broadcasts ? Extents{} : box.strides, 1});
      visit(e);
    }
  }
}

inline void in_place(const Visit& visit) {
  Example swap("swap", {9000});
  const int a = swap.input();
  const int b = swap.input();
  swap.overwrite(a, b);
  swap.overwrite(b, a);
  visit(swap);

  Example twice("twice", {9000});
  const int x = twice.input();
  twice.overwrite(x, twice.apply(P::add, x, x));
  visit(twice);
  twice.output(twice.apply(P::neg, x));
  visit(twice);
}

inline void reductions(const Visit& visit) {
  for (const Box& box : boxes()) {
    for (const DType type : compute_types) {
      if (product(box.parallel) * product(box.reduced) > 20000 && type != DType::float32) continue;
      Example e("reduce", box.parallel, box.reduced);
      const int x = e.input({type, box.strides});
      for (const R reduction : {R::sum, R::max, R::min, R::argmax, R::argmin})
        e.row_output(e.reduce(reduction, x));
      const double step = is_real(type) ? 1e-3 : 2;
      e.row_output(e.reduce(R::prod, e.input({type, box.strides}, [&](int64 row, int64 i) {
        return 1 + step * ((row + i) % 3 - 1);
      })));
      visit(e);
    }
  }
}

/// NaNs, infinities and ties, placed differently in each row.
inline void special_rows(const Visit& visit) {
  for (const Box& box :
       std::vector<Box>{{{18}, {5}}, {{18}, {131}}, {{6}, {9003}}, {{18}, {1003}, {1, 18}}}) {
    const int64 n = box.reduced[0];
    const Filler filler = [n](int64 row, int64 i) -> double {
      const bool marked = i == n - 1 || i == n / 2 + row % 2;
      const double kinds[6][2] = {{1, NAN}, {NAN, -HUGE_VAL}, {NAN, NAN}, {-HUGE_VAL, -HUGE_VAL},
                                  {0, 1},   {-HUGE_VAL, 0}};
      return kinds[row % 6][marked ? 1 : 0];
    };
    Example e("special", box.parallel, box.reduced);
    const int x = e.input({DType::float32, box.strides}, filler);
    for (const R reduction : {R::max, R::min, R::argmax, R::argmin, R::nanargmax, R::nanargmin})
      e.row_output(e.reduce(reduction, x));
    e.output(softmax(e, x));
    visit(e);
  }
}

inline void normalisations(const Visit& visit) {
  for (const Box& box : boxes()) {
    for (const DType dtype : {DType::float32, DType::bfloat16}) {
      Example soft("softmax", box.parallel, box.reduced);
      soft.output(softmax(soft, soft.input({dtype, box.strides, 1})), {dtype, box.strides});
      visit(soft);

      Example norm("add_layer_norm", box.parallel, box.reduced);
      const int sum = norm.apply(P::add, norm.input({dtype, box.strides}), norm.input({dtype}));
      norm.output(layer_norm(norm, sum, dtype), {dtype});
      norm.output(sum, {dtype, box.strides});
      norm.row_output(mean(norm, sum));
      visit(norm);
    }
  }
}

inline void scans(const Visit& visit) {
  for (const Box& box : boxes()) {
    for (const DType type : {DType::float32, DType::int64}) {
      Example e("cumsum", box.parallel, box.reduced);
      e.output(e.apply(P::neg, e.scan(R::sum, e.apply(P::abs, e.input({type, box.strides})))),
               {type, box.strides});
      visit(e);
    }
    Example e("cumprod", box.parallel, box.reduced);
    e.output(e.scan(R::prod, e.input({DType::float64, box.strides},
                                     [](int64, int64 i) { return i % 2 == 0 ? -1.01 : 0.99; })),
             {DType::float64});
    visit(e);
  }
}

/// Positions, lookups, and reductions of values that do not vary along the row or between rows.
inline void indexing(const Visit& visit) {
  for (const Box& box : boxes()) {
    Example e("pick", box.parallel, box.reduced);
    const int target =
        e.input({DType::int64, e.by_row()}, [](int64 row, int64) { return row % 5; });
    const int chosen = e.apply(P::equal, e.position(), target);
    e.row_output(e.reduce(
        R::sum, e.apply(P::select, chosen, e.input({DType::float32, box.strides}), e.constant(0))));
    e.row_output(e.reduce(R::sum, target));
    e.row_output(e.reduce(R::sum, e.scalar(3, DType::int32)));
    e.row_output(e.reduce(R::max, e.input({DType::float16, e.by_position()})));
    e.row_output(e.length(DType::int64));
    e.output(target, {DType::int16});
    visit(e);

    Example ramp("positions_alone", box.parallel, box.reduced);
    ramp.output(ramp.apply(P::add, ramp.cast(ramp.position(), DType::float32),
                           ramp.input({DType::float32, box.strides})));
    visit(ramp);
  }
  const Filler indices = [](int64 i, int64) { return i * 7 % 13 - 2; };
  for (const int64 width : {2, 70}) {
    Example rows("take_rows", {40, width});
    rows.output(rows.lookup(rows.input({DType::int64, {1, 0}}, indices), {DType::bfloat16, {0, 1}},
                            9, width),
                {DType::bfloat16});
    visit(rows);
    Example columns("take_columns", {40, width});
    columns.output(columns.lookup(columns.input({DType::int64, {0, 1}}, indices),
                                  {DType::float32, {9, 0}}, 9, 1));
    visit(columns);
  }
}

/// Chains of arithmetic and reductions that reuse earlier steps, over broadcast operands.
inline void random_programs(const Visit& visit, int count) {
  std::mt19937 random(7);
  const std::vector<Box> shapes{
      {{9}, {45}}, {{90}, {4}}, {{2}, {4500}}, {{40}, {70}, {1, 40}}, {{3, 5}, {2, 21}}};
  for (int n = 0; n < count; ++n) {
    const Box& box = shapes[n % shapes.size()];
    Example e("random" + std::to_string(n), box.parallel, box.reduced);
    std::vector<int> values{e.input({DType::float32, box.strides})};
    values.push_back(e.apply(P::sub, values[0], e.reduce(R::max, values[0])));
    const auto operand = [&] {
      const Extents strides[] = {box.strides, e.by_row(), e.by_position()};
      const auto choice = random() % 7;
      if (choice < 3)
        return e.input({random() % 2 == 0 ? DType::float32 : DType::float16, strides[choice]});
      if (choice == 3) return e.scalar(0.5);
      const int earlier = values[random() % values.size()];
      return choice == 4 ? mean(e, earlier) : earlier;
    };
    for (int step = 0; step < 8; ++step) {
      constexpr P choices[] = {P::add,       P::sub,       P::mul,     P::mul,
                               P::clamp_min, P::clamp_max, P::sigmoid, P::gelu};
      const P pointwise = choices[random() % 8];
      const bool unary = pointwise == P::sigmoid || pointwise == P::gelu;
      int args[] = {values.back(), unary ? -1 : operand()};
      if (!unary && random() % 2 == 0) std::swap(args[0], args[1]);
      values.push_back(e.apply(pointwise, args[0], args[1]));
    }
    e.output(values.back(), {DType::float32, box.strides});
    e.output(values[random() % values.size()]);
    visit(e);
  }
}

/// What a concatenation becomes in its reader: loads that stray, chosen by coordinates.
inline void bounded_loads(const Visit& visit) {
  for (const int64 shift : {-16, 3}) {
    Example e("shifted", {37, 200});
    e.output(e.apply(P::add, e.shifted(shift, {DType::bfloat16}),
                     e.cast(e.coordinate({-2, 5}, 9), DType::float32)));
    visit(e);
  }
  Example rows("shifted_sums", {5, 3}, {9, 24});
  const int weights = rows.cast(rows.coordinate({1, 0, 2, -1}, 0, DType::int64), DType::float32);
  rows.row_output(rows.reduce(R::sum, rows.apply(P::mul, rows.shifted(240), weights)));
  visit(rows);
}

inline Example bits_of_floats() {
  Example e("bitcast", {300});
  const int bits = e.bitcast(e.input({DType::float16}), DType::float16, DType::uint16);
  const int halved = e.apply(P::shift_right, bits, e.constant(1, DType::int32));
  e.output(e.bitcast(halved, DType::uint16, DType::bfloat16));
  return e;
}

/// Rows whose alternate factors are so large and so small that no lane's own product is finite.
inline Example swinging_products(bool scans) {
  Example e("swinging", {3}, {3000});
  const int x = e.input({}, [](int64, int64 i) { return i % 2 == 0 ? 0x1p90 : 0x1p-90; });
  scans ? e.output(e.scan(R::prod, x)) : e.row_output(e.reduce(R::prod, x));
  return e;
}

}  // namespace tilery::test::examples
