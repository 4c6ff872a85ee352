// mma on a CPU.
#pragma once

#include <tilery/tile/cpu/simd_matmul.hpp>
#include <tilery/tile/cpu/storage.hpp>
#include <tilery/tile/mma.hpp>

namespace tilery::detail {

/// The options only allow rounding, which a CPU would gain nothing from.
template <class C, class A, class B, class... Option>
void multiply_values(Cpu /*storage*/, C& c, const A& a, const B& b, Interval common,
                     Option... /*option*/) {
  const Interval rows = a.valid_[0];
  const Interval columns = b.valid_[1];
  if (rows.size() == 0 || columns.size() == 0 || common.size() == 0) return;
  const auto& left = as<Element<C>>(a);
  const auto& right = as<Element<C>>(b);
  simd::matmul(rows.size(), columns.size(), common.size(),
               address(c, {{rows.begin, columns.begin}}), C::extent(1),
               address(left, {{rows.begin, common.begin}}), A::extent(1),
               address(right, {{common.begin, columns.begin}}), B::extent(1));
}

}  // namespace tilery::detail
