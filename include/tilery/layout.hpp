// Tuples, layouts, their algebra and swizzles. docs/layouts.md is the manual.
#pragma once

#include <tilery/core/int.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/algebra.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/layout/int_tuple.hpp>
#include <tilery/layout/layout.hpp>
#include <tilery/layout/print.hpp>
#include <tilery/layout/properties.hpp>
#include <tilery/layout/slice.hpp>
#include <tilery/layout/strides.hpp>
#include <tilery/layout/swizzle.hpp>
#include <tilery/layout/swizzled_layout.hpp>
