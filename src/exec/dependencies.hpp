// Dependencies: which of a list's stages must wait for which, by the memory that they touch. In a
// CUDA graph the others run side by side, as the products for queries, keys and values can.
#pragma once

#include <cstdint>
#include <vector>

namespace tilery::detail {

class Dependencies {
 public:
  struct Access {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    bool writes = false;
  };

  /// A stage overtakes fewer than this many, which keeps the search linear.
  static constexpr int reach = 32;

  /// Adds a stage, and gives those that it waits for, less any that these wait for themselves. No
  /// two stages that are `exclusive` run at once.
  std::vector<int> add(std::vector<Access> accesses, bool exclusive);

  /// The stages that none waits for.
  [[nodiscard]] std::vector<int> last() const;

 private:
  struct Stage {
    std::vector<Access> accesses;
    bool exclusive = false;
    std::uint64_t ancestors = 0;  ///< Bit n is for the stage that came n + 1 before it.
    bool is_awaited = false;
  };

  std::vector<Stage> stages_;
};

}  // namespace tilery::detail
