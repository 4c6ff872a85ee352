// Linked into each program that nvcc builds: where there is no GPU, it exits before main with the
// status that means "skipped", or fails if TILERY_REQUIRE_GPU is set.
#include <cstdio>
#include <cstdlib>

// Declared here so that the C++ compiler needs no CUDA header. 0 is cudaSuccess.
extern "C" int cudaGetDeviceCount(int* count);

namespace {

[[gnu::constructor]] void skip_without_gpu() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == 0 && count > 0) return;
  const bool required = std::getenv("TILERY_REQUIRE_GPU") != nullptr;
  std::fputs(required ? "failed: no GPU\n" : "skipped: no GPU\n", stderr);
  std::_Exit(required ? 1 : 77);
}

}  // namespace
