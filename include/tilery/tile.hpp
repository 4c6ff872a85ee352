// The tile language, with both of its back ends.
#pragma once

#include <tilery/tile/block.hpp>
#include <tilery/tile/math.hpp>
#include <tilery/tile/mma.hpp>
#include <tilery/tile/operators.hpp>
#include <tilery/tile/partition.hpp>
#include <tilery/tile/print.hpp>
#include <tilery/tile/rearrange.hpp>
#include <tilery/tile/reduce.hpp>
#include <tilery/tile/scan.hpp>

#if TILERY_HOSTED
#include <tilery/tile/cpu/launch.hpp>
#include <tilery/tile/cuda/launch.hpp>
#else
#include <tilery/tile/cuda/entry.hpp>
#endif
