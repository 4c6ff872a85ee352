// The work around a family's kernel that is an ordinary Program, such as joining its partial
// results.
#pragma once

#include "plan/program_builder.hpp"

namespace tilery::detail::emitter {

/// Builds a program over the shape of one that has a call, and one more axis, which is last and is
/// reduced. What it finds takes the place of the call's result in the epilogue.
class ExtraAxis : public ProgramBuilder {
 public:
  ExtraAxis(const Program& original, std::int64_t length);

  /// Along the extra axis, which may have one element.
  int fold(Reduction reduction, int step) { return length_ == 1 ? step : reduce(reduction, step); }

  Program with_epilogue(int result) &&;

 private:
  const Program& original_;
  std::int64_t length_;
};

}  // namespace tilery::detail::emitter
