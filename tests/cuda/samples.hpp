// A few programs that between them reach every GPU schedule and every way to address an operand.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "cuda/candidates.hpp"
#include "support/program_check.hpp"
#include "support/program_examples.hpp"

namespace tilery::test {

inline constexpr detail::emitter::Machine hopper{132, 90, 227 << 10};

/// The best guess for each schedule.
inline std::vector<detail::Candidate> one_a_schedule(std::vector<detail::Candidate> candidates) {
  std::set<std::string> seen;
  std::erase_if(candidates, [&](const auto& each) { return !seen.insert(each.schedule).second; });
  return candidates;
}

inline std::set<std::string> every_schedule() {
  std::set<std::string> names{"generic", "pointwise", "rows held and summed"};
  for (const char* lying : {"rows", "columns", "scan rows", "scan columns"}) {
    for (const char* how : {" held", " streamed", " split"}) names.insert(std::string(lying) + how);
  }
  return names;
}

/// The shape of a norm's backward pass: a result for each element, and two sums over the rows.
inline Example summed_rows(const examples::Box& box, DType dtype) {
  using namespace examples;
  Example e("summed", box.parallel, box.reduced);
  const int x = e.input({dtype, box.strides});
  const int product = e.apply(P::mul, x, e.input({dtype}));
  const int scaled = e.apply(P::mul, product, e.input({DType::float32, e.by_row()}));
  e.output(e.apply(P::sub, scaled, mean(e, product)), {dtype});
  for (const int step : {scaled, x}) {
    e.output(step, {step == x ? dtype : DType::float32, e.by_position()});
    e.program.outputs.back().summed = true;
  }
  return e;
}

/// What cross entropy finds in one pass, on rows that each start at another address. Some have
/// stretches of -inf, or nothing else, or a NaN or an infinity in the head, the body or the tail.
inline Example picked_exponentials(int64 length) {
  using namespace examples;
  Example e("picked", {9}, {length});
  const int x = e.input({DType::float16, {}, 3}, [=](int64 row, int64 i) -> double {
    const int64 marked[] = {0, length / 2, length - 1};
    const double kinds[3][2] = {{-HUGE_VAL, row == 0 ? -HUGE_VAL : 2},
                                {static_cast<double>(i) / 512, 1},
                                {0, row == 6 ? HUGE_VAL : NAN}};
    return kinds[row / 3][i == marked[row % 3] ? 1 : 0];
  });
  const int peak = e.reduce(R::max, x);
  e.row_output(peak);
  e.row_output(e.reduce(R::sum, e.apply(P::exp, e.apply(P::sub, x, peak))));
  const int target = e.input({DType::int64, e.by_row()}, [=](int64 row, int64) {
    const int64 targets[] = {length / 2,           1,     0, length - 1, 0, 700, -1,
                             (int64{1} << 32) + 5, length};
    return targets[row];
  });
  const int weighted = e.apply(P::add, x, e.input({DType::float32, e.by_position()}));
  e.row_output(e.reduce(R::sum, e.apply(P::select, e.apply(P::equal, e.position(), target),
                                        weighted, e.constant(0))));
  e.row_output(e.apply(P::sub, e.lookup(target, {DType::float16, {0, 0}}, 701, 1), peak));
  return e;
}

inline void samples(const examples::Visit& visit) {
  using namespace examples;
  for (const Box& box : std::vector<Box>{
           {{70, 72}, {}, {1, 70}}, {{9, 2000}, {}, {1, 9}}, {{3, 5, 16}, {}, {16, 64, 1}}}) {
    Example e("add", box.parallel);
    const int sum =
        e.apply(P::add, e.input({DType::bfloat16}), e.input({DType::bfloat16, box.strides}));
    e.output(sum, {DType::bfloat16});
    e.output(e.apply(P::less, sum, e.scalar(0.5)), {DType::boolean});
    visit(e);
  }

  visit(summed_rows({{45}, {200}}, DType::bfloat16));

  Example small("small", {3, 5}, {2, 7});
  const int z = small.input({DType::float32, {1, 3, 105, 15}});
  small.output(layer_norm(small, z, DType::float32));
  small.row_output(
      small.apply(P::add, mean(small, z), small.input({DType::float32, {0, 1, 0, 0}})));
  visit(small);

  for (const int64 width : {70, 72}) {
    Example e("take", {40, width});
    const int index = e.input({DType::int64, {1, 0}}, [](int64 i, int64) { return i % 13 - 2; });
    e.output(e.lookup(index, {DType::float16, {0, 1}}, 9, width), {DType::float16});
    visit(e);
  }

  // Weights that change with the batch and along the sum, but not from one column to the next.
  Example mix("mix", {6, 24}, {40});
  const int weights = mix.input({DType::float32, {40, 0, 1}});
  mix.row_output(
      mix.reduce(R::sum, mix.apply(P::mul, weights, mix.input({DType::bfloat16, {960, 1, 24}}))));
  visit(mix);

  // An activation's gradient with that of its bias: one output needs no reduction.
  for (const Extents& strides : {Extents{1, 44}, Extents{3000, 1}}) {
    Example e("slopes", {44}, {3000});
    const int slope = e.apply(P::gelu_slope, e.input({DType::bfloat16, strides}));
    e.output(slope, {DType::bfloat16, strides});
    e.row_output(e.reduce(R::sum, slope));
    visit(e);
  }

  Example bias("bias", {5, 4099});
  bias.output(
      bias.apply(P::add, bias.input({DType::bfloat16}), bias.input({DType::bfloat16, {0, 1}})));
  visit(bias);

  visit(picked_exponentials(9003));
  bounded_loads(visit);
  visit(bits_of_floats());
  visit(swinging_products(true));

  Example soft("softmax", {3}, {9001});
  soft.output(softmax(soft, soft.input({DType::bfloat16})), {DType::bfloat16});
  visit(soft);

  Example norm("layer_norm", {40}, {300});
  const int x = norm.input({DType::float32, {1, 40}});
  norm.output(layer_norm(norm, x, DType::float32), {DType::float32, {1, 40}});
  norm.row_output(mean(norm, x));
  visit(norm);

  Example sums("channel sums", {72}, {5000});
  const int image = sums.input({DType::bfloat16, {1, 72}});
  const int scale = sums.input({DType::float32, {1, 0}});
  sums.row_output(sums.reduce(R::sum, image));
  sums.row_output(sums.apply(P::mul, scale, sums.reduce(R::sum, sums.apply(P::mul, image, image))));
  visit(sums);

  Example search("search", {6}, {9, 48});
  const int y = search.input({DType::float32, {48, 288, 1}});
  search.row_output(search.reduce(R::argmax, y));
  search.row_output(search.reduce(R::sum, y));
  visit(search);

  for (const Box& box : std::vector<Box>{{{3}, {9001}}, {{24}, {500}, {1, 24}}}) {
    Example e("cumsum", box.parallel, box.reduced);
    e.output(e.scan(R::sum, e.input({DType::int32, box.strides})), {DType::int32, box.strides});
    visit(e);
  }
}

}  // namespace tilery::test
