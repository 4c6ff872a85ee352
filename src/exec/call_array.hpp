// CallArray: a short list for the length of one call, on the stack unless it is long.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace tilery::detail {

template <class T>
class CallArray {
 public:
  /// Items of a plain type start with no value, since clearing them shows in a small call's time.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  explicit CallArray(std::size_t size) : many_(size > few ? size : 0), size_(size) {}

  std::span<T> span() { return {many_.empty() ? few_.data() : many_.data(), size_}; }

 private:
  static constexpr std::size_t few = 16;

  std::array<T, few> few_;
  std::vector<T> many_;
  std::size_t size_;
};

}  // namespace tilery::detail
