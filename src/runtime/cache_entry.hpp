// The bytes of one file in the disk cache:
//
//   "tilery1\n" | checksum of the rest (8 bytes) | the key's length (8 bytes) | key | value
//
// The whole key is stored and compared, so two keys that share a file name only evict each other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilery::detail {

/// FNV-1a. Each step is one-to-one, so a change to any one byte always changes the result.
/// The tuning file holds its values, so it must stay as it is.
std::uint64_t checksum(std::string_view bytes);

/// Sixteen digits.
std::string hexadecimal(std::uint64_t value);

std::string encode_entry(std::string_view key, std::string_view value);

/// The value, or nothing if `bytes` are damaged or hold another key.
std::optional<std::string_view> decode_entry(std::string_view bytes, std::string_view key);

}  // namespace tilery::detail
