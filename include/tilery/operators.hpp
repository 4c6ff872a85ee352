// Every operator, on Tensors and on Exprs.
#pragma once

#include <tilery/operators/activations.hpp>
#include <tilery/operators/attention.hpp>
#include <tilery/operators/matrix.hpp>
#include <tilery/operators/movement.hpp>
#include <tilery/operators/normalization.hpp>
#include <tilery/operators/pointwise.hpp>
#include <tilery/operators/quantized.hpp>
#include <tilery/operators/random.hpp>
#include <tilery/operators/reductions.hpp>
#include <tilery/operators/sorting.hpp>
