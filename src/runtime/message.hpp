// Builds the text of an error from its parts.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include <tilery/core/error.hpp>
#include <tilery/device.hpp>
#include <tilery/dims.hpp>
#include <tilery/dtype.hpp>

namespace tilery::detail {

inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, DType part) { text += name_of(part); }
inline void append(std::string& text, Device part) { text += to_string(part); }
void append(std::string& text, std::same_as<Dims> auto const& part) { text += to_string(part); }
void append(std::string& text, std::integral auto part) { text += std::to_string(part); }

template <class T>
concept MessagePart = requires(std::string text, const T& part) { append(text, part); };

/// Joins strings, integers, dtypes, devices and Dims. The constraint leaves tuples to their own
/// join.
std::string join(const MessagePart auto& first, const MessagePart auto&... parts) {
  std::string text;
  append(text, first);
  (append(text, parts), ...);
  return text;
}

/// Out of line, so that a check on a hot path costs only its comparison.
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(Error::Kind kind, const auto&... parts) {
  throw Error(kind, join(parts...));
}

}  // namespace tilery::detail
