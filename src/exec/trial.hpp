// Trial: scratch data for a program, and the results that any right way to run it must give.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include <tilery/scalar.hpp>
#include <tilery/tensor.hpp>

#include "plan/executable.hpp"

namespace tilery::detail {

class Trial {
 public:
  /// The expected results come from the CPU's first candidate.
  Trial(const Program& program, Device device, Stream stream);

  /// Milliseconds a run, or nothing if the results are wrong.
  std::optional<double> measure(const Executable& executable);

 private:
  /// All that the program reaches of one buffer, as a flat array.
  struct Buffer {
    DType dtype = DType::float32;
    std::int64_t begin = 0;
    std::int64_t end = 0;
    bool written = false;
    std::optional<std::int64_t> everywhere;  ///< Its value, if it is not to be random.
    Tensor initial;
    Tensor expected;
    Tensor live;
  };

  void reach(const Operand& operand, const Program& program, const Step* lookup);
  void reach(int index, DType dtype, std::int64_t begin, std::int64_t end);
  void set_scalar(int slot, Scalar value, DType type);
  [[nodiscard]] std::vector<void*> pointers(Tensor Buffer::* which) const;
  [[nodiscard]] double time(const Executable& executable, const Bindings& bindings, int runs) const;

  Device device_;
  Stream stream_;
  int precision_ = 8;  ///< Bytes of the narrowest float that the kernel may round to on its way.
  std::map<int, Buffer> buffers_;
  std::vector<Number> scalars_;
};

}  // namespace tilery::detail
