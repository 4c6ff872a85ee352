// How an argument of a ty::Kernel becomes a parameter of compiled code: its type, and its bytes.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <tilery/kernel.hpp>
#include <tilery/tile/cuda/tensor_map.hpp>

namespace tilery::detail {

/// All that compiled code knows of an argument.
struct ParameterType {
  DType dtype = DType::float32;
  bool read_only = false;
  bool pipelined = false;
  bool multicast = false;
  bool output = false;
  bool gather = false;
  int stages = 0;
  int rank = 0;                  ///< 0 for a number. A tensor with no axes is viewed as having one.
  int unit_axis = -1;            ///< Has the static stride 1.
  int alignment = 1;             ///< As ty::aligned.
  int divisor = 1;               ///< As ty::divisible.
  std::array<int, 4> tile = {};  ///< A partition's extents, then zeros.
  bool suits_tma = false;

  friend auto operator<=>(const ParameterType&, const ParameterType&) = default;

  [[nodiscard]] Traffic traffic() const {
    return output      ? Traffic::store
           : multicast ? Traffic::multicast
           : gather    ? Traffic::gather
                       : Traffic::load;
  }

  /// A view is its pointer, its extents, and those strides that are not static.
  [[nodiscard]] int words() const { return 1 + 2 * rank - (unit_axis >= 0 ? 1 : 0); }
};

/// What picks one compiled form of a kernel.
struct Specialization {
  Device device;
  int threads = 0;
  int cluster = 0;
  bool checked = false;
  std::vector<ParameterType> parameters;

  friend auto operator<=>(const Specialization&, const Specialization&) = default;
};

/// Checks the options and the arguments. `entry` is named in errors. With `as_on_gpu`, arrays count
/// as being on a GPU wherever they are.
Specialization specialize(const std::string& entry, const KernelOptions& options,
                          std::span<const KernelArgument> arguments, bool as_on_gpu = false);

/// Writes `type.words()` words, and returns their end.
std::int64_t* pack(const ParameterType& type, const KernelArgument& argument, std::int64_t* words);

}  // namespace tilery::detail
