// LineRoutine: calls an elementwise routine on plain arrays, for a kernel that has no script.
#pragma once

#include "cpu/instruction.hpp"

namespace tilery::detail::evaluator {

class LineRoutine {
 public:
  explicit LineRoutine(Routine routine) {
    instruction_.routine = routine;
    instruction_.width = tile_width;
    instruction_.out.base = 0;
    instruction_.in[0].base = 1;
    instruction_.in[1].base = 2;
  }

  void operator()(int64 count, void* out, void* a, void* b = nullptr) const {
    std::byte* bases[] = {static_cast<std::byte*>(out), static_cast<std::byte*>(a),
                          static_cast<std::byte*>(b)};
    instruction_.routine(instruction_, {.bases = bases, .extents = {1, count, 1, count}});
  }

 private:
  Instruction instruction_;
};

}  // namespace tilery::detail::evaluator
