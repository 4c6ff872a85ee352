// One compiled form of a ty::Kernel, and the way to start it on each kind of device.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "runtime/kernel/source.hpp"

namespace tilery::detail {

/// Takes arguments of the form that it was made for.
using KernelLauncher = std::function<void(const KernelOptions&, std::span<const KernelArgument>)>;

inline int stages_or_default(int stages) { return stages > 0 ? stages : default_stages; }

/// What a launch asks for. Throws if not even one stage fits in `free_bytes`.
int dynamic_shared_bytes(const GpuShape& shape, int stages, int free_bytes, int capability,
                         bool staging);

/// Compiles, unless a cache has the code.
KernelLauncher make_launcher(const std::string& source, const std::string& entry,
                             const Specialization& form);

}  // namespace tilery::detail
