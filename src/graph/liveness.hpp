// The one walk that finds what some roots need, in a list whose items refer only to earlier ones:
// a graph's nodes, a kernel's uses or a program's steps.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tilery::detail {

/// `operands_of(item)` is called once for each live item, the latest first. It gives the items that
/// this one reads, where a negative entry means none, and so may stop the walk by giving no item.
std::vector<bool> live_items(std::size_t count, std::span<const int> roots,
                             const auto& operands_of) {
  std::vector<bool> live(count);
  for (const int root : roots) live[root] = true;
  for (int item = static_cast<int>(count) - 1; item >= 0; --item) {
    if (!live[item]) continue;
    for (const int operand : operands_of(item)) {
      if (operand >= 0) live[operand] = true;
    }
  }
  return live;
}

}  // namespace tilery::detail
