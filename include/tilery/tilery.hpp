// The compiled library's whole interface: tensors, operators, fusion, plans and run-time kernels.
#pragma once

#include <tilery/device.hpp>
#include <tilery/dtype.hpp>
#include <tilery/fuse.hpp>
#include <tilery/kernel.hpp>
#include <tilery/operators.hpp>
#include <tilery/plan.hpp>
#include <tilery/tensor.hpp>
#include <tilery/tensor_view.hpp>
