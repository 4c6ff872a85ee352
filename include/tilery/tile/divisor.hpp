// FastDivisor, for a kernel that divides by a length which the host knows.
#pragma once

#include <tilery/core/fast_divide.hpp>

namespace tilery {

using detail::FastDivisor;

}  // namespace tilery
