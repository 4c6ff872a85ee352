// Every operator, on Tensors and on Exprs.
#pragma once

#include <tilery/operators/accumulation.hpp>
#include <tilery/operators/activations.hpp>
#include <tilery/operators/attention.hpp>
#include <tilery/operators/channel_norms.hpp>
#include <tilery/operators/convolution.hpp>
#include <tilery/operators/matrix.hpp>
#include <tilery/operators/movement.hpp>
#include <tilery/operators/normalization.hpp>
#include <tilery/operators/pointwise.hpp>
#include <tilery/operators/pooling.hpp>
#include <tilery/operators/quantized.hpp>
#include <tilery/operators/random.hpp>
#include <tilery/operators/reductions.hpp>
#include <tilery/operators/sorting.hpp>
