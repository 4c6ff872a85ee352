// An operator may offer a Shortcut: another way to its result, which never makes some large value.
// That pays only if nothing else wants the value, and so waits until the whole function is known.
#pragma once

#include <vector>

#include "graph/node.hpp"

namespace tilery::detail::graph {

/// The results of a function, with each shortcut taken whose avoided value they then do not need.
std::vector<Term> with_shortcuts(std::vector<Term> results);

}  // namespace tilery::detail::graph
