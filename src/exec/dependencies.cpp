#include "exec/dependencies.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace tilery::detail {
namespace {

using Access = Dependencies::Access;

bool conflict(std::span<const Access> first, std::span<const Access> second) {
  return std::ranges::any_of(first, [&](const Access& a) {
    return std::ranges::any_of(second, [&](const Access& b) {
      return (a.writes || b.writes) && a.begin < b.end && b.begin < a.end;
    });
  });
}

}  // namespace

std::vector<int> Dependencies::add(std::vector<Access> accesses, bool exclusive) {
  Stage stage{std::move(accesses), exclusive};
  const int count = static_cast<int>(stages_.size());
  std::vector<int> awaited;
  // Any stage before these is an ancestor of one of their older half.
  for (int bit = 0; bit < std::min(count, 2 * reach); ++bit) {
    Stage& other = stages_[count - 1 - bit];
    if (((stage.ancestors >> bit) & 1U) != 0) continue;
    const bool waits = bit + 1 >= reach || (exclusive && other.exclusive) ||
                       conflict(stage.accesses, other.accesses);
    if (!waits) continue;
    awaited.push_back(count - 1 - bit);
    other.is_awaited = true;
    stage.ancestors |= ((other.ancestors << 1U) | 1U) << bit;
  }
  stages_.push_back(std::move(stage));
  return awaited;
}

std::vector<int> Dependencies::last() const {
  std::vector<int> found;
  for (int index = 0; index < std::ssize(stages_); ++index) {
    if (!stages_[index].is_awaited) found.push_back(index);
  }
  return found;
}

}  // namespace tilery::detail
