// One compiled form of a ty::Kernel, and the way to start it on each kind of device.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "runtime/kernel/parameter.hpp"

namespace tilery::detail {

/// Takes arguments of the form that it was made for.
using KernelLauncher = std::function<void(const KernelOptions&, std::span<const KernelArgument>)>;

/// Compiles, unless a cache has the code.
KernelLauncher make_launcher(const std::string& source, const std::string& entry,
                             const Specialization& form);

}  // namespace tilery::detail
