// The bytes as a file of the disk cache, as an entry's sound body, and as the cubin inside one.
#include "runtime/cache_entry.hpp"

#include <cassert>
#include <string>

#include <tilery/core/error.hpp>

#include "fuzzer.hpp"
#include "runtime/elf.hpp"

using namespace tilery::detail;

void fuzz(std::string_view bytes) {
  constexpr std::string_view key = "key";
  // A fuzzer would never guess the checksum, so it is also given one.
  const std::uint64_t sum = checksum(bytes);
  const std::string signed_body = std::string("tilery1\n")
                                      .append(reinterpret_cast<const char*>(&sum), sizeof sum)
                                      .append(bytes);
  for (const std::string_view file : {bytes, std::string_view(signed_body)}) {
    if (const auto value = decode_entry(file, key)) assert(encode_entry(key, *value) == file);
  }
  assert(decode_entry(encode_entry(key, bytes), key) == bytes);
  try {
    read_constant<int>(bytes, "x");
  } catch (const tilery::Error&) {
  }
}
