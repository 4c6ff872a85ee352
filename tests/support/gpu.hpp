// Skips a test of the library that needs what this machine lacks.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include <tilery/device.hpp>

#include "runtime/nvrtc.hpp"

// Macros, because a skip returns from the test.
#define TILERY_NEEDS(available, setting, what)                 \
  if (!(available)) {                                          \
    if (std::getenv(setting) != nullptr) FAIL() << "no " what; \
    GTEST_SKIP() << "no " what;                                \
  }
#define TILERY_NEEDS_GPU() \
  TILERY_NEEDS(::tilery::cuda_device_count() > 0, "TILERY_REQUIRE_GPU", "GPU")
#define TILERY_NEEDS_NVRTC() \
  TILERY_NEEDS(::tilery::detail::has_nvrtc(), "TILERY_REQUIRE_NVRTC", "NVRTC")
