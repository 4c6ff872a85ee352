// Runs every candidate for a Program, on any device, and compares all its memory with the oracle's.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "plan/launch.hpp"
#include "support/program_contraction.hpp"
#include "support/program_oracle.hpp"

namespace tilery::test {

using Launches = std::vector<detail::Launch>;

inline std::string listing_of(const detail::Candidate& candidate) {
  std::string text;
  for (const detail::Launch& launch : candidate.launches()) text += launch.code->listing();
  return text;
}

/// All that a back end supplies.
struct BackEnd {
  std::function<std::vector<detail::Candidate>(const detail::Program&)> candidates;
  /// Runs on these buffers, or on copies that it then brings back, with scratch memory of its own.
  std::function<void(const Launches&, Memory&, const detail::Number* scalars)> run;
};

class Checker {
 public:
  explicit Checker(const Example& example) : example_(example) {
    const detail::Program& program = example.program;
    std::map<std::pair<const detail::StridedArray*, int64>, Expected> sums;
    const int64 rows = program.rows();
    const oracle::Row products = oracle::contracted(example);
    for (int64 row = 0; row < rows; ++row) {
      const std::vector<oracle::Row> values =
          oracle::evaluate(example, row, products.empty() ? Expected{} : products.at(row));
      for (const auto& [operand, step, summed] : program.outputs) {
        const bool by_row = program.is_per_row(operand);
        for (int64 i = 0; i < (by_row ? 1 : program.row_length()); ++i) {
          Expected value = values[step][i];
          if (summed) {
            Expected& sum = sums[{&operand, i}];
            sum.real += value.real;
            sum.error += value.error + 1e-5 * std::abs(value.real);
            if (row + 1 < rows) continue;
            value = sum;
          }
          elements_.push_back({&operand, offset_of(operand, row * program.row_length() + i), row, i,
                               oracle::converted(value, example.type_of(step), operand.dtype)});
        }
      }
    }
  }

  /// Also fails if a byte outside the outputs has changed.
  [[nodiscard]] testing::AssertionResult matches(Memory memory) const {
    for (const Element& element : elements_) {
      const detail::StridedArray& operand = *element.operand;
      const Expected& want = element.expected;
      const Expected got = oracle::read(memory, operand, element.offset);
      const bool same = !is_real(operand.dtype) ? got.integer == want.integer
                        : std::isnan(want.real) ? std::isnan(got.real)
                                                : got.real == want.real;
      if (!same && !(want.error > 0 && std::abs(got.real - want.real) <= want.error)) {
        return testing::AssertionFailure()
               << "buffer " << operand.buffer << ", row " << element.row << ", position "
               << element.position << " is " << got.real << ", not " << want.real << " within "
               << want.error;
      }
      const int64 byte = element.offset * size_of(operand.dtype);
      std::memcpy(&memory[operand.buffer][byte], &example_.memory[operand.buffer][byte],
                  size_of(operand.dtype));
    }
    if (memory != example_.memory)
      return testing::AssertionFailure() << "a byte outside the outputs changed";
    return testing::AssertionSuccess();
  }

 private:
  struct Element {
    const detail::StridedArray* operand;
    int64 offset, row, position;
    Expected expected;
  };

  const Example& example_;
  std::vector<Element> elements_;
};

/// Returns the names of the schedules that ran.
inline std::set<std::string> check(const BackEnd& back_end, const Example& example) {
  const Checker checker(example);
  const detail::Program& program = example.program;
  std::set<std::string> schedules;
  for (const detail::Candidate& candidate : back_end.candidates(program)) {
    Memory memory = example.memory;
    back_end.run(candidate.launches(), memory, example.scalars.data());
    EXPECT_TRUE(checker.matches(std::move(memory)))
        << program.name << ", shape " << to_string(program.shape) << " with "
        << program.parallel_rank << " parallel" << ", by " << candidate.schedule << " ("
        << candidate.configuration << ")\n"
        << listing_of(candidate);
    schedules.insert(candidate.schedule);
  }
  EXPECT_FALSE(schedules.empty()) << program.name << " has no candidate";
  return schedules;
}

}  // namespace tilery::test
