// Ends a test program, as skipped, on a processor that lacks the instructions it was built for.
// This file itself is built for the baseline, and runs before any other constructor.

#include <unistd.h>

namespace {

[[gnu::constructor(101)]] void skip_unless_supported() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports(TILERY_NEEDED_FEATURE)) _exit(77);
}

}  // namespace
