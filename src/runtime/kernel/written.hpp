// Finds which of its arguments a ty::Kernel writes.
//
// A kernel's parameters are `auto`, so its signature does not tell, but its compiler does: an
// argument is only read if the kernel still compiles when that argument's elements are const.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/kernel/parameter.hpp"

namespace tilery::detail {

/// Their positions, in order. It asks the compiler once for each array that might be written,
/// unless the disk cache has the answer.
std::vector<std::size_t> written_parameters(const std::string& source, const std::string& entry,
                                            const Specialization& form);

}  // namespace tilery::detail
