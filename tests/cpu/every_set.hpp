// The CPU as a back end for checks: every candidate, on every instruction set that runs here.
#pragma once

#include <gtest/gtest.h>
#include <omp.h>

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cpu/candidates.hpp"
#include "support/program_check.hpp"
#include "support/program_examples.hpp"

namespace tilery::test {

using Names = std::set<std::string>;

inline void run_on(const Launches& launches, const std::vector<void*>& buffers,
                   const detail::Number* scalars) {
  std::vector<std::byte> scratch(scratch_bytes_of(launches), std::byte{0xff});
  for (const detail::Launch& launch : launches)
    launch.code->load(-1)->run({buffers.data(), scalars, scratch.data()});
}

inline void run(const Launches& launches, Memory& memory, const detail::Number* scalars) {
  std::vector<void*> buffers;
  for (auto& buffer : memory) buffers.push_back(buffer.data());
  run_on(launches, buffers, scalars);
}

/// With every buffer one byte off its alignment.
inline void run_misaligned(const Launches& launches, Memory& memory,
                           const detail::Number* scalars) {
  std::vector<void*> buffers;
  for (auto& buffer : memory) buffers.push_back(&*buffer.insert(buffer.begin(), std::byte{}) + 1);
  run_on(launches, buffers, scalars);
  for (auto& buffer : memory) buffer.erase(buffer.begin());
}

inline std::vector<detail::Candidate> cpu_candidates(const detail::Program& program) {
  return detail::evaluator::list_candidates(program, detail::evaluator::instruction_set());
}

inline std::vector<detail::Candidate> on_every_set(const detail::Program& program) {
  std::vector<detail::Candidate> all;
  for (const auto& set : detail::evaluator::instruction_sets()) {
    for (auto& candidate : detail::evaluator::list_candidates(program, set))
      all.push_back(std::move(candidate));
  }
  return all;
}

inline const BackEnd every_set{on_every_set, run};

inline Names check_family(const std::function<void(const examples::Visit&)>& family) {
  Names schedules;
  family([&](const Example& example) { schedules.merge(check(every_set, example)); });
  return schedules;
}

inline void expect_same_bits_on_any_threads(const Example& example) {
  const int usual = omp_get_max_threads();
  for (const detail::Candidate& candidate : cpu_candidates(example.program)) {
    const Launches launches = candidate.launches();
    std::set<Memory> results;
    for (const int threads : {1, 2, 5}) {
      omp_set_num_threads(threads);
      Memory memory = example.memory;
      run(launches, memory, example.scalars.data());
      results.insert(memory);
    }
    EXPECT_EQ(results.size(), 1) << candidate.schedule << ", " << candidate.configuration;
  }
  omp_set_num_threads(usual);
}

}  // namespace tilery::test
