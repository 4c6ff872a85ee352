// Every CPU candidate against the oracle, on every instruction set that this processor has.

#include <gtest/gtest.h>

#include <string>

#include "cpu/every_set.hpp"
#include "cpu/script.hpp"
#include "support/program_check.hpp"
#include "support/program_examples.hpp"

namespace tilery::test {
namespace {

using namespace examples;

Names every_traversal(const std::string& prefix = "") {
  Names names;
  for (const char* lying : {"rows", "columns"}) {
    for (const char* traversal : {" held", " streamed", " split"})
      names.insert(prefix + lying + traversal);
  }
  return names;
}

TEST(CpuPrograms, Primitives) { EXPECT_EQ(check_family(primitives), Names{"pointwise"}); }
TEST(CpuPrograms, Conversions) { EXPECT_EQ(check_family(conversions), Names{"pointwise"}); }
TEST(CpuPrograms, Strides) { EXPECT_EQ(check_family(strided_pointwise), Names{"pointwise"}); }
TEST(CpuPrograms, InPlace) { EXPECT_EQ(check_family(in_place), Names{"pointwise"}); }
TEST(CpuPrograms, Reductions) { EXPECT_EQ(check_family(reductions), every_traversal()); }
TEST(CpuPrograms, SpecialRows) { EXPECT_EQ(check_family(special_rows), every_traversal()); }
TEST(CpuPrograms, Normalisations) { EXPECT_EQ(check_family(normalisations), every_traversal()); }
TEST(CpuPrograms, Scans) { EXPECT_EQ(check_family(scans), every_traversal("scan ")); }

TEST(CpuPrograms, BoundedLoadsAndCoordinates) {
  EXPECT_TRUE(check_family(bounded_loads).contains("pointwise"));
}

TEST(CpuPrograms, BitsAndProducts) {
  for (const Example& e : {bits_of_floats(), swinging_products(false), swinging_products(true)})
    check(every_set, e);
}

TEST(CpuPrograms, Indexing) {
  Names expected = every_traversal();
  expected.insert("pointwise");
  EXPECT_EQ(check_family(indexing), expected);
}

TEST(CpuPrograms, RandomChains) {
  EXPECT_EQ(check_family([](const Visit& visit) { random_programs(visit, 150); }),
            every_traversal());
}

// Adding 0.1 one term at a time would be wrong by 1e-2 here.
TEST(CpuPrograms, LongSumsKeepTheirBound) {
  for (const Extents& strides : {Extents{1000003, 1}, Extents{1, 2}}) {
    Example e("sum", {2}, {1000003});
    e.row_output(
        e.reduce(R::sum, e.input({DType::float32, strides}, [](int64, int64) { return 0.1; })));
    check(every_set, e);
  }
}

TEST(CpuPrograms, BitsDoNotDependOnTheThreadCount) {
  Example e("softmax", {3}, {60001});
  e.output(softmax(e, e.input()));
  expect_same_bits_on_any_threads(e);
}

TEST(CpuPrograms, FusingChangesNoBits) {
  Example e("affine", {7}, {1301});
  const int product = e.apply(P::mul, e.input(), e.input());
  const int value = e.apply(P::add, e.scalar(0.3), product);
  e.output(value);
  e.row_output(e.reduce(R::sum, value));
  const auto fused = cpu_candidates(e.program).front();
  // A pattern does not swallow a product that is wanted for itself.
  e.output(product);
  const auto apart = cpu_candidates(e.program).front();
  EXPECT_NE(listing_of(fused).find("a * b + c"), std::string::npos) << listing_of(fused);
  EXPECT_EQ(listing_of(apart).find("a * b + c"), std::string::npos) << listing_of(apart);

  Memory first = e.memory;
  Memory second = e.memory;
  run(fused.launches(), first, e.scalars.data());
  run(apart.launches(), second, e.scalars.data());
  second.back() = first.back();
  EXPECT_TRUE(first == second);
}

TEST(CpuPrograms, TheFirstCandidateSuitsTheShape) {
  const auto first = [](const Box& box) {
    Example e("softmax", {2}, {2});
    e.output(softmax(e, e.input()));
    resize(e.program, {box.parallel[0], box.reduced[0]}, box.strides);
    return cpu_candidates(e.program).front().schedule;
  };
  EXPECT_EQ(first({{1000}, {3000}, {3000, 1}}), "rows held");
  EXPECT_EQ(first({{1000}, {900000}, {900000, 1}}), "rows streamed");
  EXPECT_EQ(first({{2}, {900000}, {900000, 1}}), "rows split");
  EXPECT_EQ(first({{90000}, {10}, {10, 1}}), "columns held");
  EXPECT_EQ(first({{100}, {90000}, {1, 100}}), "columns split");
}

TEST(CpuPrograms, HeldRowsFetchTheWholeOfTheNextTile) {
  namespace cpu = detail::evaluator;
  // Tiles of several rows, and of one.
  for (const int64 length : {512, 1 << 14}) {
    Example e("softmax", {2}, {length});
    e.output(softmax(e, e.input()));
    resize(e.program, {4096, length});
    const cpu::Tiling tiling = cpu::list_tilings(e.program).front();
    const cpu::Script script = write_script(e.program, tiling, *cpu::instruction_set().routines);
    const int64 elements = tiling.lines().length() * length;
    for (const int operand : {0, 1}) {
      int64 reached = elements * 4;
      int fetchers = 0;
      for (const cpu::Instruction& instruction : script.passes[0].body) {
        for (const auto& [place, pace] : instruction.upcoming) {
          if (place.base != cpu::first_operand_base + operand) continue;
          EXPECT_LE(place.offset, reached);
          reached = place.offset + pace * elements / cpu::Upcoming::period;
          ++fetchers;
        }
      }
      EXPECT_EQ(fetchers, 3);
      EXPECT_NEAR(reached, elements * 8, elements / 16);
    }
  }
}

TEST(CpuPrograms, OperandsMayBeMisaligned) {
  Example e("softmax", {5}, {70});
  e.output(softmax(e, e.input()));
  const Checker checker(e);
  detail::Program program = e.program;
  program.inputs[0].alignment = program.outputs[0].array.alignment = 1;
  for (const detail::Candidate& candidate : on_every_set(program)) {
    Memory memory = e.memory;
    run_misaligned(candidate.launches(), memory, nullptr);
    EXPECT_TRUE(checker.matches(memory)) << candidate.schedule;
  }
}

// A broadcast operand reaches this length without the memory.
TEST(CpuPrograms, CountsPast32Bits) {
  constexpr int64 side = 1 << 16;
  Example e("count", {}, {side});
  e.row_output(e.reduce(R::sum, e.input({DType::float32}, [](int64, int64) { return 1; })));
  resize(e.program, {side + 512, side}, {0, 0});
  e.program.inputs[0].strides = {0, 1};
  run(cpu_candidates(e.program).front().launches(), e.memory, nullptr);
  EXPECT_EQ(oracle::read(e.memory, e.program.outputs[0].array, 0).integer, (side + 512) * side);
}

TEST(CpuPrograms, TheCheckerNoticesAWrongElementAndAStrayWrite) {
  Example e("exp", {4});
  e.output(e.apply(P::exp, e.input()), {DType::float32, {2}});
  const Checker checker(e);
  Memory right = e.memory;
  run(cpu_candidates(e.program).front().launches(), right, nullptr);
  EXPECT_TRUE(checker.matches(right));
  for (const int byte : {0, 4}) {
    Memory wrong = right;
    wrong[1][byte] ^= std::byte{32};
    EXPECT_FALSE(checker.matches(wrong));
  }
}

}  // namespace
}  // namespace tilery::test
