// Coordinate transforms and chains of them. docs/layouts.md is the manual.
#pragma once

#include <tilery/transform/arrange.hpp>
#include <tilery/transform/as_matrix.hpp>
#include <tilery/transform/chain.hpp>
#include <tilery/transform/embed.hpp>
#include <tilery/transform/merge.hpp>
#include <tilery/transform/offset.hpp>
#include <tilery/transform/transform.hpp>
#include <tilery/transform/xor_swizzle.hpp>
