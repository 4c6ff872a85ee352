// The tile language, with both of its back ends.
#pragma once

#include <tilery/tile/async_mma.hpp>
#include <tilery/tile/block.hpp>
#include <tilery/tile/branch.hpp>
#include <tilery/tile/divisor.hpp>
#include <tilery/tile/lookup.hpp>
#include <tilery/tile/math.hpp>
#include <tilery/tile/mma.hpp>
#include <tilery/tile/operators.hpp>
#include <tilery/tile/padded.hpp>
#include <tilery/tile/partition.hpp>
#include <tilery/tile/print.hpp>
#include <tilery/tile/random.hpp>
#include <tilery/tile/rearrange.hpp>
#include <tilery/tile/reduce.hpp>
#include <tilery/tile/scalars.hpp>
#include <tilery/tile/scan.hpp>
#include <tilery/tile/slice.hpp>
#include <tilery/tile/sort.hpp>
#include <tilery/tile/sort_by.hpp>
#include <tilery/tile/unpack.hpp>
#include <tilery/tile/widen.hpp>

#if TILERY_HOSTED
#include <tilery/tile/cpu/launch.hpp>
#include <tilery/tile/cuda/launch.hpp>
#else
#include <tilery/tile/cuda/entry.hpp>
#endif
