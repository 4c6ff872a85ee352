// libFuzzer's entry, which hands the bytes to the `fuzz` that each fuzzer defines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

void fuzz(std::string_view bytes);

extern "C" [[gnu::used]] inline int LLVMFuzzerTestOneInput(const std::uint8_t* data,
                                                           std::size_t size) {
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
