// ty::Kernel: a tile kernel given as text, and compiled at its first call for the arguments'
// device.
//
//   const ty::Kernel softmax(source, "Softmax<4096>");
//   softmax({.grid = {rows}, .stream = stream}, x, y);
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <tilery/tensor.hpp>

namespace tilery {

namespace detail {
class KernelState;
}  // namespace detail

/// A tensor reaches the kernel as a view, and a number as a scalar of its own type.
struct KernelArgument {
  KernelArgument(const Tensor& tensor) : tensor_(tensor), dtype_(tensor.dtype()) {}
  template <detail::TensorElement T>
  KernelArgument(T number) : dtype_(dtype_of<T>), is_number_(true) {
    std::memcpy(&bits_, &number, sizeof number);
  }

  // Members that end in an underscore are the library's own.
  Tensor tensor_;
  Dims tile_;
  std::int64_t bits_ = 0;
  int stages_ = 0;
  DType dtype_;
  bool is_number_ = false;
  bool read_only_ = false;
  bool pipelined_ = false;
  bool multicast_ = false;
  bool gather_ = false;
  bool output_ = false;
};

/// As in the tile language, with the tile's shape given at run time. `stages` is 0 for as many as
/// the launch gives.
KernelArgument partition(KernelArgument tensor, const Dims& tile);
KernelArgument pipelined(KernelArgument partition, int stages = 0);
KernelArgument pipelined_gather(KernelArgument partition, int stages = 0);
KernelArgument pipelined_output(KernelArgument partition);
KernelArgument multicast(KernelArgument partition, int stages = 0);

struct KernelOptions {
  Dims grid = {};  ///< One to three counts of blocks.
  Stream stream = nullptr;
  // As the options of ty::cuda, with 0 for the default. A CPU ignores them, but checks `stages`.
  int threads = 0;
  int cluster = 0;
  int stages = 0;
  bool checked = false;  ///< As ty::cpu.checked(). A GPU ignores it.
};

/// Copies share their compiled code, and any number of threads may call one at once.
class Kernel {
 public:
  /// `entry` names a kernel's type in `source`, which already has <tilery/tile.hpp> and `ty`.
  Kernel(std::string source, std::string entry);

  /// On a CPU it returns when the kernel has run; on a GPU, when it is queued.
  void launch(const KernelOptions& options, std::span<const KernelArgument> arguments) const;

  template <class... Arguments>
  void operator()(const KernelOptions& options, const Arguments&... arguments) const {
    const std::array<KernelArgument, sizeof...(Arguments)> list = {KernelArgument(arguments)...};
    launch(options, list);
  }

  [[nodiscard]] const std::string& source() const;
  [[nodiscard]] const std::string& entry() const;

 private:
  std::shared_ptr<detail::KernelState> state_;
};

/// One of several ways to do the same work.
struct KernelTrial {
  Kernel kernel;
  KernelOptions options;
  std::vector<KernelArgument> arguments;
};

/// The index of the fastest. They are timed on copies of their tensors, once for each device and
/// class of sizes; the answer is kept on disk. In a graph capture, 0 if there is no answer yet.
std::size_t fastest(std::span<const KernelTrial> trials);

}  // namespace tilery
