// Every scalar function that a planned kernel can need.
#pragma once

#include <tilery/math/approximate.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/math/classify.hpp>
#include <tilery/math/elementary.hpp>
#include <tilery/math/error_function.hpp>
#include <tilery/math/exponential.hpp>
#include <tilery/math/logarithm.hpp>
#include <tilery/math/periodic.hpp>
#include <tilery/math/philox.hpp>
#include <tilery/math/power.hpp>
#include <tilery/math/unsigned.hpp>
#include <tilery/math/whole.hpp>
