#include "runtime/cache_entry.hpp"

#include <cstdio>

#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

constexpr std::string_view magic = "tilery1\n";

std::string word(std::uint64_t value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

bool consume(std::string_view& bytes, std::string_view expected) {
  if (!bytes.starts_with(expected)) return false;
  bytes.remove_prefix(expected.size());
  return true;
}

}  // namespace

std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

std::string hexadecimal(std::uint64_t value) {
  char digits[17];
  std::snprintf(digits, sizeof digits, "%016lx", value);
  return digits;
}

std::string encode_entry(std::string_view key, std::string_view value) {
  const std::string body = join(word(key.size()), key, value);
  return join(magic, word(checksum(body)), body);
}

std::optional<std::string_view> decode_entry(std::string_view bytes, std::string_view key) {
  const bool sound = consume(bytes, magic) && bytes.size() >= sizeof(std::uint64_t) &&
                     consume(bytes, word(checksum(bytes.substr(sizeof(std::uint64_t))))) &&
                     consume(bytes, word(key.size())) && consume(bytes, key);
  return sound ? std::optional(bytes) : std::nullopt;
}

}  // namespace tilery::detail
