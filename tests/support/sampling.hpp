// How many cases a long sweep takes.
#pragma once

namespace tilery::test {

/// A tenth under AddressSanitizer, whose unoptimised build is about 50 times as slow.
constexpr int sampled(int count) {
#if defined(__SANITIZE_ADDRESS__)
  return count / 10;
#else
  return count;
#endif
}

}  // namespace tilery::test
