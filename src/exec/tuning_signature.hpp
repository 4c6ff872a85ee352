// Reduces a program to what decides which of its candidates is fastest.
#pragma once

#include <cstdint>

#include "plan/program.hpp"

namespace tilery::detail {

/// Covers dtypes, alignment, the functions used, extents by their power of two, and strides as 0, 1
/// or more. Users' tuning files hold it, so it reads neither the steps' order nor their
/// enumerators' numbers, and must not change for a program that can be written today.
std::uint64_t tuning_signature(const Program& program);

}  // namespace tilery::detail
