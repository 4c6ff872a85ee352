// Runs a product of matrices, block by block, with its epilogue.
#pragma once

#include <memory>
#include <string>

#include "cpu/contraction/blocking.hpp"
#include "plan/executable.hpp"

namespace tilery::detail::evaluator {

/// If `listing` is given, the epilogue's script is also written there.
std::unique_ptr<Executable> make_matmul(const Program& program, const Blocking& blocking,
                                        const Routines& routines, std::string* listing);

}  // namespace tilery::detail::evaluator
