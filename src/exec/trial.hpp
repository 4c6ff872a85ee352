// Trial: scratch data for a program, and the results that any right way to run it must give.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include <tilery/scalar.hpp>
#include <tilery/tensor.hpp>

#include "plan/launch.hpp"

namespace tilery::detail {

class Trial {
 public:
  /// The expected results come from the CPU's first candidate.
  Trial(const Program& program, Device device, Stream stream);

  /// Milliseconds a run, or nothing if the results are wrong.
  std::optional<double> measure(const Candidate& candidate);

 private:
  /// All that the program reaches of one buffer, as a flat array.
  struct Buffer {
    DType dtype = DType::float32;
    std::int64_t begin = 0;
    std::int64_t end = 0;
    bool written = false;
    Tensor initial;
    Tensor expected;
    Tensor live;
  };

  void reach(const StridedArray& array);
  void set_scalar(int slot, DType type);
  [[nodiscard]] std::vector<void*> pointers(Tensor Buffer::* which) const;

  Device device_;
  Stream stream_;
  TrialData data_;
  std::map<int, Buffer> buffers_;
  std::vector<Number> scalars_;
};

}  // namespace tilery::detail
